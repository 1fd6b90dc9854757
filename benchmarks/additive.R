# mgcv's part in additive.py. Arguments: a file of the inputs, y and fold, and perhaps --times.
# It gets a smooth of each number and no pairs, since it has no way to look for them.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], stringsAsFactors = TRUE)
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

pose <- function(train) {
  filled <- data.frame(lapply(rows[inputs], fill, train), y = rows$y)
  formula <- reformulate(unlist(Map(term, inputs, filled[train, inputs])), "y")
  list(formula = formula, train = filled[train, ], test = filled[!train, ])
}

fit <- function(posed) suppressWarnings(bam(posed$formula, data = posed$train, discrete = TRUE))

if ("--times" %in% arguments) {
  posed <- pose(rows$fold != 0)
  invisible(fit(list(formula = y ~ s(x, bs = "cr"), train = data.frame(x = 1:100, y = rows$y[1:100]))))
  cat("ready\n")
  flush(stdout())
  seconds <- c()
  while (sum(seconds) < 0.4) {
    start <- Sys.time()
    fit(posed)
    seconds <- c(seconds, as.numeric(Sys.time() - start, units = "secs"))
  }
  result <- min(seconds)
} else {
  squares <- sapply(unique(rows$fold), function(fold) {
    posed <- pose(rows$fold != fold)
    sum((predict(fit(posed), posed$test) - posed$test$y)^2)
  })
  result <- sqrt(sum(squares) / nrow(rows))
}
cat(sprintf("result %.17g\n", result))
