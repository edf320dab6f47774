package request

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"konverge/internal/api"
	"konverge/internal/bucket"
	"konverge/internal/intake"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/store"
)

// maxFollowers bounds the resources of other files that a plan looks at.
const maxFollowers = 500

// draft is the table as it would be after a push, in memory.
type draft struct {
	*Server
	request api.Request
	uploads map[string][]byte
	records map[resource.Key]*resource.Record
	// followers are in the plan only because what they use would change.
	followers map[resource.Key]bool
	problems  []resource.Problem
}

func (s *Server) plan(ctx context.Context, request api.Request, reply *api.Reply) error {
	d := &draft{Server: s, request: request, uploads: map[string][]byte{}, records: map[resource.Key]*resource.Record{}, followers: map[resource.Key]bool{}}
	for _, file := range request.Files {
		d.uploads[file.Key] = file.Data
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(d.uploads)), request.Removed) {
		if !d.within(key) {
			return refuse("a plan in namespace %s takes only files under namespaces/%s/, not %s", request.Namespace, request.Namespace, key)
		}
	}
	if err := d.push(ctx); err != nil {
		return err
	}
	if err := d.addFollowers(ctx); err != nil {
		return err
	}
	wait := func(delay time.Duration) error { return s.Sleep(ctx, delay) }
	forecasts, err := s.Engine.Preview(ctx, slices.Collect(maps.Values(d.records)), request.ID, wait)
	reply.Problems = d.problems
	reply.Forecasts = slices.DeleteFunc(forecasts, func(f api.Forecast) bool { return d.followers[f.Key] && f.Action == resource.ActionNone })
	return err
}

// within reports whether the request may speak for a file.
func (d *draft) within(file string) bool {
	namespace, confined := resource.Confinement(file)
	return d.request.Namespace == resource.AllNamespaces || confined && namespace == d.request.Namespace
}

// push does in memory what ingest would do.
func (d *draft) push(ctx context.Context) error {
	files, err := d.affectedFiles(ctx)
	if err != nil {
		return err
	}
	dropped, declared := map[string][]resource.Key{}, map[string][]intake.Resource{}
	for _, key := range files {
		file, err := d.Engine.Store.GetFile(ctx, key)
		if err != nil {
			return err
		}
		reading, err := d.read(ctx, file)
		if err != nil {
			return err
		}
		d.problems = append(d.problems, reading.Problems...)
		if reading.Verdict == api.Rejected {
			continue
		}
		keys := make([]resource.Key, len(reading.Resources))
		for i, one := range reading.Resources {
			keys[i] = one.Key
		}
		if err := d.load(ctx, slices.Concat(keys, file.Declares)); err != nil {
			return err
		}
		declared[key] = reading.Resources
		dropped[key] = slices.DeleteFunc(file.Declares, func(old resource.Key) bool { return slices.Contains(keys, old) })
		for _, one := range reading.Resources {
			intake.Declare(d.records[one.Key], one, d.Engine.Now())
		}
	}
	for _, file := range files {
		for _, key := range dropped[file] {
			intake.Undeclare(d.records[key], file, d.Engine.Now().Add(-d.Engine.Grace), d.Engine.Now())
		}
	}
	for _, file := range files {
		for _, one := range declared[file] {
			if inForce := d.records[one.Key].Desired; inForce.File != file {
				severity := resource.SeverityWarning
				if inForce.Digest != one.Declaration.Digest {
					severity = resource.SeverityError // What this file says would not be applied.
				}
				d.problems = append(d.problems, one.Declaration.Positions.Locate(file, resource.Problem{
					Severity: severity, Code: manifest.CodeDuplicateResource,
					Message: fmt.Sprintf("%s is also declared in %s, which stays in force; if it has moved, plan with --prune", one.Key, inForce.File),
				}))
			}
		}
	}
	// A tenant's plan must not run with what an unconfined file has declared.
	maps.DeleteFunc(d.records, func(_ resource.Key, r *resource.Record) bool { return !r.Exists() || !d.within(r.Desired.File) })
	return nil
}

// affectedFiles are the request's files, and the manifests whose templates are among them.
func (d *draft) affectedFiles(ctx context.Context) ([]string, error) {
	named := slices.Concat(slices.Collect(maps.Keys(d.uploads)), d.request.Removed)
	files := slices.Clone(named)
	for _, key := range named {
		users, err := d.Engine.Store.TemplateUsers(ctx, key)
		if err != nil {
			return nil, err
		}
		files = append(files, slices.DeleteFunc(users, func(user string) bool { return !d.within(user) })...)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

func (d *draft) read(ctx context.Context, file *store.File) (intake.Reading, error) {
	object, err := d.object(ctx, file.Key, manifest.MaxFileSize)
	if errors.Is(err, bucket.ErrNotFound) {
		return intake.Reading{Verdict: api.Deleted}, nil
	}
	if err != nil {
		return intake.Reading{}, err
	}
	return intake.Read(ctx, d.Kinds, object, len(file.Declares) > 0, func(ctx context.Context, key string) (bucket.Object, error) {
		return d.object(ctx, key, manifest.MaxTemplateSize)
	})
}

// object is a key's content as it would be after the push.
func (d *draft) object(ctx context.Context, key string, limit int64) (bucket.Object, error) {
	if data, ok := d.uploads[key]; ok {
		return bucket.Object{Key: key, Size: int64(len(data)), Data: data}, nil
	}
	if slices.Contains(d.request.Removed, key) {
		return bucket.Object{}, bucket.ErrNotFound
	}
	return d.Engine.Manifests.Get(ctx, key, "", limit)
}

func (d *draft) load(ctx context.Context, keys []resource.Key) error {
	keys = slices.DeleteFunc(keys, func(key resource.Key) bool { return d.records[key] != nil })
	slices.SortFunc(keys, resource.Key.Compare)
	entries, err := d.Engine.Store.GetMany(ctx, slices.Compact(keys))
	for _, entry := range entries {
		if entry.Unreadable != nil {
			return refuse("%v", entry.Unreadable)
		}
		d.records[entry.Key] = &entry.Record
	}
	return err
}

// addFollowers brings in what uses a changed resource, since it may change in turn.
func (d *draft) addFollowers(ctx context.Context) error {
	var queue []resource.Key
	for _, key := range slices.SortedFunc(maps.Keys(d.records), resource.Key.Compare) {
		if r := d.records[key]; r.Declared() && r.Generation != r.Status.ObservedGeneration {
			queue = append(queue, key)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		keys, err := d.Engine.Store.Dependents(ctx, queue[0])
		if err != nil {
			return err
		}
		keys = slices.DeleteFunc(keys, func(key resource.Key) bool { return d.records[key] != nil })
		if len(d.followers)+len(keys) > maxFollowers {
			r := d.records[queue[0]]
			d.problems = append(d.problems, r.Desired.Positions.Locate(r.Desired.File, resource.Problem{
				Severity: resource.SeverityWarning, Code: manifest.CodeTooLarge,
				Message: fmt.Sprintf("%d resources of other files use %s and are not in this plan; name their files to plan them", len(keys), r.Key),
			}))
			continue
		}
		entries, err := d.Engine.Store.GetMany(ctx, keys)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if entry.Declared() && !entry.Key.Global() && d.within(entry.Desired.File) {
				d.records[entry.Key], d.followers[entry.Key], queue = &entry.Record, true, append(queue, entry.Key)
			}
		}
	}
	return nil
}
