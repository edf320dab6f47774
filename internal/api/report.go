package api

import (
	"time"

	"konverge/internal/resource"
)

// Verdict is what ingest made of an object.
type Verdict string

// The verdicts.
const (
	Accepted Verdict = "Accepted"
	Rejected Verdict = "Rejected"
	Ignored  Verdict = "Ignored"
	Deleted  Verdict = "Deleted"
)

// Report is the verdict on one version of a file, at reports/<key>.json.
type Report struct {
	Version    int    `json:"version"`
	Deployment string `json:"deployment"`
	File       string `json:"file"`
	// VersionID is the object's. It is empty once the object is deleted.
	VersionID string             `json:"versionId"`
	Verdict   Verdict            `json:"verdict"`
	Time      time.Time          `json:"time"`
	Problems  []resource.Problem `json:"problems"`
	Resources []Declared         `json:"resources"`
	// Undeclared are the resources that this version stopped declaring.
	Undeclared []resource.Key `json:"undeclared,omitempty"`
}

// Declared is one resource of an accepted file.
type Declared struct {
	resource.Key
	Generation int64 `json:"generation"`
	// Digest fingerprints what this file declares.
	Digest string `json:"digest"`
	// InForceFrom is another file whose declaration came first, and governs.
	InForceFrom string `json:"inForceFrom,omitempty"`
	// AlsoIn are all the other files that declare the resource.
	AlsoIn []string `json:"alsoIn,omitempty"`
}
