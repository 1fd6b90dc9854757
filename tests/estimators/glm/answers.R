# Writes answers.json, R's fits of the shared tables: Rscript answers.R path/to/shared/data
suppressMessages({library(MASS); library(quantreg); library(sandwich); library(nnet)})
read <- function(name) read.csv(file.path(commandArgs(TRUE)[1], name))
numbers <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
answers <- c()
answer <- function(name, ...) {
  fields <- list(...)
  entries <- paste0('  "', names(fields), '": ', sapply(fields, numbers), collapse = ",\n")
  answers <<- c(answers, sprintf('"%s": {\n%s\n}', name, entries))
}
of_glm <- function(name, fit, ...) {
  tests <- summary(fit)
  groups <- seq_len(nobs(fit)) %% 40
  answer(name, coef = coef(fit), se = tests$coefficients[, 2], p = tests$coefficients[, 4],
         deviance = deviance(fit), null = fit$null.deviance, dispersion = tests$dispersion,
         hc3 = sqrt(diag(vcovHC(fit, "HC3"))),
         clustered = sqrt(diag(vcovCL(fit, groups, type = "HC1"))), ...)
}
tight <- glm.control(1e-14, 200)
weights_of <- function(table) 1 + (seq_len(nrow(table)) - 1) %% 3

heart <- read("saheart.csv")
model <- chd ~ sbp + tobacco + ldl + famhist + obesity + alcohol + age
fit <- glm(model, binomial, heart, control = tight)
smaller <- update(fit, . ~ . - sbp - alcohol)
of_glm("binomial", fit, aic = AIC(fit), bic = BIC(fit),
       smaller = anova(smaller, fit, test = "Chisq")[2, 5])
fit <- glm(model, binomial, heart, weights = weights_of(heart), control = tight)
of_glm("weighted binomial", fit, aic = AIC(fit))
fit <- step(glm(chd ~ ., binomial, heart, control = tight), trace = 0)
answer("step", coef = coef(fit), deviances = fit$anova[["Resid. Dev"]])

cars <- read("car_claims.csv.gz")
model <- claims ~ veh_value + veh_age + gender + agecat + offset(log(exposure))
fit <- glm(model, quasipoisson, cars, control = tight)
of_glm("poisson", fit, aic = AIC(glm(model, poisson, cars)),
       smaller = anova(update(fit, . ~ . - gender), fit, test = "F")[2, 6])
paid <- cars[cars$cost > 0, ]
fit <- glm(cost ~ veh_value + veh_age + gender + agecat, Gamma("log"), paid, control = tight)
for (again in 1:10) fit <- update(fit, start = coef(fit))  # with this link it converges slowly
of_glm("gamma", fit, aic = AIC(fit))

vowel <- read("vowel.csv")
fit <- multinom(vowel ~ x.1 + x.2, vowel[vowel$train == "True", ], reltol = 1e-15, maxit = 5000,
                trace = FALSE, Hess = TRUE)
answer("multinomial", coef = t(coef(fit)), se = t(summary(fit)$standard.errors),
       deviance = deviance(fit), aic = AIC(fit))

prostate <- read("prostate.csv")[, 1:9]
fit <- rlm(lpsa ~ ., prostate, acc = 1e-13, maxit = 500)
answer("huber", coef = coef(fit), se = summary(fit)$coefficients[, 2])
of_rq <- function(name, fit) {
  answer(name, coef = coef(fit), se = summary(fit, se = "ker")$coefficients[, 2], loss = fit$rho)
}
of_rq("median", rq(lpsa ~ ., 0.5, prostate))
of_rq("weighted quantile", rq(lpsa ~ ., 0.8, prostate, weights = weights_of(prostate)))
answer("wages", loss = suppressWarnings(rq(log(wage) ~ ., 0.5, read("cps1988.csv.gz")))$rho)
cat("{\n", paste(answers, collapse = ",\n"), "\n}\n", sep = "", file = "answers.json")
