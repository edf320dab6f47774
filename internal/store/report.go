package store

import (
	"context"
	"time"

	"konverge/internal/resource"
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

// ReportKey is where a file's report is in the state bucket.
func ReportKey(file string) string { return "reports/" + file + ".json" }

// SaveReport writes a file's report.
func (s *Store) SaveReport(ctx context.Context, report Report) error {
	_, err := s.state.Put(ctx, ReportKey(report.File), resource.Encode(report), nil)
	return err
}

// Report reads a file's report. It returns bucket.ErrNotFound before the first.
func (s *Store) Report(ctx context.Context, file string) (Report, error) {
	object, err := s.state.Get(ctx, ReportKey(file), "", maxBody)
	if err != nil {
		return Report{}, err
	}
	return resource.Decode[Report](object.Data)
}
