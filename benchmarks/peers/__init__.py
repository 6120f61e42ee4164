"""Each job as a competent user would write it with stock libraries."""
