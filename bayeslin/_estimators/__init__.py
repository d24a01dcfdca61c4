"""The scikit-learn classes, the choice of a penalty, and translation from other libraries."""
