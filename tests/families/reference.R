# Writes reference.json. Run it in this folder, with the data in ../../../shared/data.
library(glmnet)
read <- function(file) read.csv(file.path(Sys.getenv("DATA", "../../../shared/data"), file))
numbers <- function(x) paste0("[", paste(sprintf("%.10g", x), collapse = ", "), "]")
net <- function(X, y, family, alpha, lambda, ...) {
  fit <- glmnet(as.matrix(X), y, family, alpha = alpha, lambda = lambda * c(4, 2, 1),
                control = list(thresh = 1e-22, maxit = 1e7), ...)
  coef <- coef(fit)
  if (is.list(coef)) sapply(coef, function(part) part[, 3]) else coef[, 3]
}
heart <- read("saheart.csv")
inputs <- heart[c("sbp", "tobacco", "ldl", "typea", "obesity", "alcohol", "age")]
vowel <- subset(read("vowel.csv"), as.logical(train))
genes <- read("leukemia.csv.gz")
cars <- read("car_claims.csv.gz")
car_inputs <- cars[c("veh_value", "veh_age", "agecat")]
weights <- 1 + (seq_len(nrow(heart)) - 1) %% 3
tight <- glm.control(1e-14, 100)
answers <- list(
  heart = net(inputs, heart$chd, "binomial", 0.5, 0.02, weights = weights),
  vowel = net(vowel[2:11], vowel$vowel, "multinomial", 1, 0.01),
  leukemia = net(genes[1:400], genes$kind, "binomial", 1, 0.03),
  cars = net(car_inputs, cars$claims, "poisson", 1, 0.001, offset = log(cars$exposure)),
  gamma = coef(glm(heart$adiposity ~ as.matrix(inputs), Gamma("log"), control = tight))
)
lines <- sprintf('  "%s": %s', names(answers), sapply(answers, numbers))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "reference.json")
