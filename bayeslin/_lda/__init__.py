"""Linear discriminant analysis (LDA): Fisher's axes as a point estimate and as a posterior."""
