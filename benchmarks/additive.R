# mgcv's part in additive.py. Argument: a file of the inputs, y and fold.
# It gets a smooth of each number and no pairs, since it has no way to look for them.
suppressMessages(library(mgcv))
rows <- read.csv(commandArgs(trailingOnly = TRUE)[1], stringsAsFactors = TRUE)
inputs <- setdiff(names(rows), c("y", "fold"))

# mgcv takes no missing values or new levels, so both get the training set's usual value.
fill <- function(values, train) {
  if (is.numeric(values)) return(replace(values, is.na(values), mean(values[train], na.rm = TRUE)))
  text <- ifelse(is.na(values), "missing", as.character(values))
  factor(replace(text, !text %in% text[train], names(which.max(table(text[train])))))
}

term <- function(name, values) {
  distinct <- length(unique(values))
  if (distinct < 2) return(NULL)
  if (!is.numeric(values) || distinct < 4) return(name)
  sprintf("s(%s, bs = 'cr', k = %d)", name, min(distinct - 1, 10))
}

for (fold in sort(unique(rows$fold))) {
  train <- rows$fold != fold
  filled <- data.frame(lapply(rows[inputs], fill, train), y = rows$y)
  formula <- reformulate(unlist(Map(term, inputs, filled[train, inputs])), "y")
  start <- Sys.time()
  model <- suppressWarnings(bam(formula, data = filled[train, ], discrete = TRUE))
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  squares <- sum((predict(model, filled[!train, ]) - rows$y[!train])^2)
  cat(sprintf('{"seconds": %.9f, "squares": %.17g}\n', seconds, squares))
  flush(stdout())
}
