# Usage: Rscript formulas.R DATA.csv FORMULAS.txt. Prints each formula's response and columns as JSON.
suppressMessages({ library(lme4); library(splines); library(jsonlite) })
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1], stringsAsFactors = TRUE, check.names = FALSE)
data$flag <- data$flag == "True"
unchecked <- lmerControl(check.nobs.vs.nRE = "ignore", check.rankX = "ignore", check.scaleX = "ignore")
read <- function(text) {
  formula <- as.formula(text)
  if (is.null(findbars(formula)) || grepl("~ I\\([^()]*\\)$", text)) {
    frame <- model.frame(formula, data)
    return(list(y = c(model.response(frame)) + 0, x = unclass(model.matrix(terms(frame), frame)), z = list()))
  }
  parts <- lFormula(formula, data, control = unchecked)
  random <- lapply(unname(parts$reTrms$Ztlist), function(block) t(as.matrix(block)))
  list(y = c(model.response(parts$fr)), x = unclass(parts$X), z = random)
}
cat(toJSON(lapply(readLines(arguments[2]), function(text) tryCatch(read(text), error = function(e) NULL)),
           digits = NA, null = "null"))
