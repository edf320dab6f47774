package await

import (
	"bytes"
	"context"

	"konverge/internal/api"
	"konverge/internal/client"
)

// File is a key of the manifest bucket whose report is waited for.
type File struct {
	Key string
	// Pinned waits for VersionID alone, or for the deletion if that is "".
	// Otherwise the wait follows whichever version is current.
	Pinned    bool
	VersionID string
	// Data is a pinned version's content. A later upload of the same bytes does not supersede it.
	Data []byte
	// Whole also waits for every resource that the file declares.
	Whole bool
	// Tolerated keeps a rejection of the file from failing the wait.
	Tolerated bool
}

type file struct {
	File
	row    Row
	report api.Report
	// fresh is set until the report's resources have become goals.
	fresh bool
	// doubted is set once a record has disagreed with the report, so that the bucket is asked too.
	doubted bool
}

// AddFile adds a file, or has one that is there read again on these terms.
func (w *Wait) AddFile(f File) {
	w.files[f.Key] = &file{File: f}
	w.files[f.Key].awaitReport()
}

// HasFile reports whether a file is part of the wait.
func (w *Wait) HasFile(key string) bool { return w.files[key] != nil }

// Report is a file's report, once it has been read.
func (w *Wait) Report(key string) api.Report { return w.files[key].report }

func (f *file) awaitReport() {
	f.row = Row{Name: f.Key, Outcome: Moving, Reason: "Unread", Message: "waiting for the deployment to read it"}
}

func (w *Wait) unread() []*file {
	var files []*file
	for _, f := range w.files {
		if f.row.Outcome == Moving {
			files = append(files, f)
		}
	}
	return files
}

func (w *Wait) readFiles(ctx context.Context) error {
	return client.Each(ctx, w.unread(), func(ctx context.Context, f *file) error { return f.read(ctx, w.remote) })
}

func (f *file) read(ctx context.Context, remote *client.Client) error {
	report, err := remote.Report(ctx, f.Key)
	if err != nil {
		return err
	}
	if !f.Pinned || f.doubted || report.VersionID != f.VersionID {
		current, err := remote.Version(ctx, f.Key)
		if err != nil {
			return err
		}
		if f.Pinned && current != f.VersionID {
			later, err := remote.Current(ctx, f.Key)
			if err != nil {
				return err
			}
			if f.VersionID == "" || later.VersionID == "" || !bytes.Equal(later.Data, f.Data) {
				f.row = Row{Name: f.Key, Outcome: Failed, Reason: "Superseded", Message: "somebody has changed it since; this version is no longer the one in the bucket"}
				return nil
			}
			current = later.VersionID
		}
		f.VersionID = current
	}
	if report.VersionID != f.VersionID {
		return nil
	}
	f.report, f.fresh, f.row = report, true, Row{Name: f.Key, Outcome: Done}
	if report.Verdict == api.Rejected && !f.Tolerated {
		f.row = Row{Name: f.Key, Outcome: Failed, Reason: string(api.Rejected), Message: "its last good version stays in force", Problems: report.Problems}
	}
	return nil
}

// adoptReports makes goals of what the newly read files declare.
func (w *Wait) adoptReports() {
	for _, f := range w.files {
		if f.row.Outcome == Failed || f.fresh {
			for key, g := range w.goals {
				if g.declared[f.Key] != nil && g.row.Outcome == Moving {
					if delete(g.declared, f.Key); len(g.declared) == 0 {
						delete(w.goals, key)
					}
				}
			}
		}
		if f.fresh && f.Whole {
			for _, declared := range f.report.Resources {
				w.AddResource(declared.Key, ToBeReady)
				w.goals[declared.Key].declared[f.Key] = &declared
			}
		}
		f.fresh = false
	}
}

// RequireFile fails the wait unless a file's current version is accepted.
func (w *Wait) RequireFile(key string) {
	if f := w.files[key]; f == nil || f.Tolerated {
		w.AddFile(File{Key: key})
	}
}
