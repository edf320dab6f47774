package intake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"konverge/internal/api"
	"konverge/internal/resource"
	"konverge/internal/store"
)

// chunkSize is how many records are read, changed and written together. A
// conflict with a step redoes only its chunk.
const chunkSize = 50

// indexTrusted is short of the time that a restore of the table takes, which may undo a listing.
const indexTrusted = 5 * time.Minute

// apply puts a good read in force: it declares first and undeclares last.
func (in *ingest) apply(ctx context.Context, versionID string, reading Reading, report *api.Report) error {
	file := in.file
	wanted := make(map[resource.Key]Resource, len(reading.Resources))
	var keys []resource.Key
	var templates []string
	for _, one := range reading.Resources {
		wanted[one.Key], keys = one, append(keys, one.Key)
		if template := one.Declaration.Template; template != nil && template.Key != "" && !slices.Contains(templates, template.Key) {
			templates = append(templates, template.Key)
		}
	}
	dropped := slices.DeleteFunc(slices.Clone(file.Declares), func(key resource.Key) bool { _, kept := wanted[key]; return kept })
	if len(keys)+len(dropped) > 0 {
		// Whoever comes next must know every record that this read may touch.
		file.Declares, file.Applying = slices.Concat(keys, dropped), versionID
		if err := in.Store.SaveFile(ctx, file); err != nil {
			return onConflict(err, store.ErrFenced)
		}
	}
	if err := in.index(ctx, reading.Resources); err != nil {
		return err
	}
	declared, err := in.change(ctx, keys, func(r *resource.Record) { Declare(r, wanted[r.Key], in.Now()) })
	if err != nil {
		return err
	}
	wishes := sync.OnceValues(func() (skipped, error) { return in.readSkipped(ctx, versionID) })
	undeclared, err := in.undeclare(ctx, dropped, wishes)
	if err != nil {
		return err
	}
	var due []resource.Key
	for _, entry := range slices.Concat(declared, undeclared) {
		if !entry.Due.IsZero() && !entry.Due.After(in.Now()) {
			due = append(due, entry.Key)
		}
	}
	if err := in.Queue.Step(ctx, due...); err != nil {
		return err
	}
	if err := in.honourVisits(ctx, versionID, wishes); err != nil {
		return err
	}
	in.describe(report, declared, wanted)
	report.Undeclared = dropped
	if err := in.tellRivals(ctx, declared); err != nil {
		return err
	}
	file.Declares, file.Templates, file.Applying = keys, templates, ""
	for _, entry := range undeclared {
		if entry.Unreadable != nil {
			file.Declares = append(file.Declares, entry.Key)
		}
	}
	if versionID != "" {
		file.GoodVersionID = versionID
	}
	return nil
}

func (in *ingest) undeclare(ctx context.Context, keys []resource.Key, readWishes func() (skipped, error)) ([]*store.Entry, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	wishes, err := readWishes()
	if err != nil {
		return nil, err
	}
	return in.change(ctx, keys, func(r *resource.Record) {
		left, governs := wishes.dropped(r.Key), r.Declared() && r.Desired.File == in.file.Key
		if governs {
			wishes.honour(r)
		} else if i := rivalIndex(r, in.file.Key); i >= 0 {
			part(r, wishes.parting(r.Key, r.Rivals[i].Policy))
		}
		Undeclare(r, in.file.Key, left.Add(-in.Grace), in.Now())
		if governs && r.Deletion != nil {
			r.Deletion.Left = left
			honourParting(r, in.Now())
		}
	})
}

// change edits records under the file's epoch. An edit must be safe to repeat.
func (in *ingest) change(ctx context.Context, keys []resource.Key, edit func(*resource.Record)) ([]*store.Entry, error) {
	var all []*store.Entry
	for chunk := range slices.Chunk(keys, chunkSize) {
		entries, err := in.changeChunk(ctx, chunk, edit)
		if errors.Is(err, store.ErrConflict) && len(chunk) > 1 {
			// Steps are busy with these records, and one at a time is likelier to get through.
			entries, err = nil, nil
			for i := 0; i < len(chunk) && err == nil; i++ {
				var one []*store.Entry
				one, err = in.changeChunk(ctx, chunk[i:i+1], edit)
				entries = append(entries, one...)
			}
		}
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

func (in *ingest) changeChunk(ctx context.Context, keys []resource.Key, edit func(*resource.Record)) (entries []*store.Entry, err error) {
	err = untilNoConflict(func() error {
		if entries, err = in.Store.GetMany(ctx, keys); err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.Unreadable == nil {
				edit(&entry.Record)
			}
		}
		readable := slices.DeleteFunc(slices.Clone(entries), func(e *store.Entry) bool { return e.Unreadable != nil })
		err := in.Store.SaveFenced(ctx, in.file, readable)
		if errors.Is(err, store.ErrConflict) {
			if err := in.Store.Holds(ctx, in.file); err != nil {
				return err
			}
		}
		return err
	})
	return entries, err
}

// index lists namespaces and drift intervals before any record needs them found.
func (in *ingest) index(ctx context.Context, resources []Resource) error {
	once := func(name string, add func() error) error {
		if at, done := in.indexed.Load(name); done && in.Now().Sub(at.(time.Time)) < indexTrusted {
			return nil
		}
		err := add()
		if err == nil {
			in.indexed.Store(name, in.Now())
		}
		return err
	}
	for _, one := range resources {
		namespace, minutes := one.Key.Namespace, store.IntervalMinutes(one.Declaration.Policy.DriftInterval)
		err := errors.Join(
			once("namespace "+namespace, func() error { return in.Store.AddNamespace(ctx, namespace) }),
			once(fmt.Sprint("interval ", minutes), func() error { return in.Store.AddInterval(ctx, minutes) }),
		)
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *ingest) describe(report *api.Report, entries []*store.Entry, wanted map[resource.Key]Resource) {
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
	file, shared := in.file, map[string]string{}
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
