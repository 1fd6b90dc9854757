site_name: shrinkpath
site_description: Which linear model should I use, and how good is it really?
theme:
  name: readthedocs
  highlightjs: false # it would load from another site
exclude_docs: |
  images/*.py
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - Quick start: index.md
  - Choosing a method: choosing.md
  - Reading the verdict: verdict.md
  - Tuning: tuning.md
  - Methods:
      - methods/least-squares.md
      - methods/families.md
      - methods/glm.md
      - methods/additive.md
      - methods/subsets.md
      - methods/stagewise.md
      - methods/ridge.md
      - methods/lasso.md
      - methods/relaxed-lasso.md
      - methods/lar.md
      - methods/bridge.md
      - methods/bounds.md
      - methods/group-lasso.md
      - methods/less-shrinkage.md
      - methods/dantzig.md
      - methods/several-responses.md
      - methods/components.md
      - methods/bayesian.md
      - methods/degrees-of-freedom.md
  - Data and results:
      - tables.md
      - files.md
      - formulas.md
      - large-data.md
      - plots-and-reports.md
      - after-selection.md
      - saved-models.md
      - command-line.md
  - Reference:
      - api.md
      - coming-from.md
      - accuracy.md
      - speed.md
      - book.md
  - The project:
      - architecture.md
      - contributing.md
      - changelog.md
