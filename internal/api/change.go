package api

// ChangeMetadata is the S3 metadata by which an apply marks a manifest and its templates as one change.
const ChangeMetadata = "konverge-change"
