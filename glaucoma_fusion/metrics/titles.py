"""The metrics' names, as `metrics.json` and `--require` spell them, with their titles."""

METRICS = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "npv": "Negative predictive value",
    "f1": "F1",
    "g_mean": "G-mean",
    "false_positive_rate": "False-positive rate",
    "false_negative_rate": "False-negative rate",
    "partial_auc": "Partial AUC, 90–100% specificity",
    "sensitivity_at_95_specificity": "Sensitivity at 95% specificity",
    "kappa": "Cohen's kappa",
    "quadratic_kappa": "Quadratic kappa",
    "ece": "Expected calibration error",
    "brier": "Brier score",
    "coverage": "Coverage",
}
HEADLINE = ("accuracy", "sensitivity", "specificity", "auc")
