# Time one R contestant, as contestant.py does. Arguments: code, folder, rows, columns.
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) {
  file <- file.path(arguments[2], name)
  readBin(file, "double", file.size(file) / 8)
}
shape <- as.integer(arguments[3:4])
X <- if (file.exists(file.path(arguments[2], "p.bin"))) {
  Matrix::sparseMatrix(read("i.bin") + 1, p = read("p.bin"), x = read("X.bin"), dims = shape)
} else {
  matrix(read("X.bin"), shape[1], shape[2])
}
y <- read("y.bin")
grid <- read("grid.bin")
call <- parse(text = arguments[1])
times <- c()
while (length(times) < 2 || sum(times[-1]) < 0.5) {
  start <- Sys.time()
  suppressWarnings(eval(call))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  cat(sprintf('{"seconds": %.9f}\n', min(times)))
  flush(stdout())
}
