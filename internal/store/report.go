package store

import (
	"context"

	"konverge/internal/api"
	"konverge/internal/resource"
)

// ReportKey is where a file's report is in the state bucket.
func ReportKey(file string) string { return "reports/" + file + ".json" }

// SaveReport writes a file's report.
func (s *Store) SaveReport(ctx context.Context, report api.Report) error {
	_, err := s.state.Put(ctx, ReportKey(report.File), resource.Encode(report), nil)
	return err
}

// Report reads a file's report. It returns bucket.ErrNotFound before the first.
func (s *Store) Report(ctx context.Context, file string) (api.Report, error) {
	object, err := s.state.Get(ctx, ReportKey(file), "", maxBody)
	if err != nil {
		return api.Report{}, err
	}
	return resource.Decode[api.Report](object.Data)
}
