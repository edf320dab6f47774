package intake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"konverge/internal/api"
	"konverge/internal/resource"
	"konverge/internal/store"
)

// describe lists in a report what the file declares, and warns of what is not in force.
func describe(report *api.Report, entries []*store.Entry, wanted map[resource.Key]Resource) {
	for _, entry := range entries {
		own := wanted[entry.Key].Declaration
		warn := func(code, message string) {
			report.Problems = append(report.Problems, own.Positions.Locate(own.File, resource.Problem{Severity: resource.SeverityWarning, Code: code, Message: message}))
		}
		declared := api.Declared{Key: entry.Key, Generation: entry.Generation, Digest: own.Digest}
		declared.AlsoIn = slices.DeleteFunc(filesOf(&entry.Record), func(file string) bool { return file == own.File })
		switch {
		case entry.Unreadable != nil:
			warn("UnreadableRecord", fmt.Sprintf("%s is left as it is: %v", entry.Key, entry.Unreadable))
		case entry.Desired.File != own.File:
			declared.InForceFrom = entry.Desired.File
			warn("DuplicateResource", fmt.Sprintf("%s is also declared in %s, which came first and stays in force; remove one of the two", entry.Key, entry.Desired.File))
		case len(declared.AlsoIn) > 0:
			warn("DuplicateResource", fmt.Sprintf("%s is also declared in %s; this file came first and stays in force; remove one of the two", entry.Key, strings.Join(declared.AlsoIn, ", ")))
		}
		report.Resources = append(report.Resources, declared)
	}
}

// tellRivals has the reports of other files rewritten when the resources that
// they share with this one have changed.
func (in *ingest) tellRivals(ctx context.Context, entries []*store.Entry) error {
	file := in.file
	// shared has, for each other file, a digest of the resources that both declare.
	shared := map[string]string{}
	slices.SortFunc(entries, func(a, b *store.Entry) int { return a.Key.Compare(b.Key) })
	for _, entry := range entries {
		files := filesOf(&entry.Record)
		for _, other := range files {
			if other != file.Key {
				shared[other] = resource.Digest(append([]string{shared[other], entry.Key.String()}, files...))
			}
		}
	}
	if len(shared)+len(file.Shared) == 0 {
		return nil
	}
	// Saved first, so that the others see that we agree and do not ask us back.
	// Former rivals stay listed until they have been told.
	known := map[string]string{}
	for other := range file.Shared {
		known[other] = ""
	}
	maps.Copy(known, shared)
	file.Shared = known
	if err := in.Store.SaveFile(ctx, file); err != nil {
		return onConflict(err, store.ErrFenced)
	}
	file.Shared = shared
	return in.reread(ctx, slices.Sorted(maps.Keys(known)), func(other *store.File) bool { return other.Shared[file.Key] != known[other.Key] })
}
