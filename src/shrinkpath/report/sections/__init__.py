"""The sections of the report. Each module turns a `Subject` into blocks."""
