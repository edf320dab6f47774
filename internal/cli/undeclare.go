package cli

import (
	"context"
	"maps"
	"slices"

	"konverge/internal/api"
	"konverge/internal/cli/render"
	"konverge/internal/client"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/store"
)

// losses is what the files of a push would stop declaring.
type losses struct {
	// files are those that lose a resource, even if only to another file.
	files map[string]bool
	// undeclared are the resources that no file would declare, each with its file now.
	undeclared map[resource.Key]string
}

func (l losses) keys() []resource.Key {
	return slices.SortedFunc(maps.Keys(l.undeclared), resource.Key.Compare)
}

func (p *push) losses(ctx context.Context, remote *client.Client) (losses, error) {
	// An emptied manifest is rejected, so a stray undeclares nothing.
	files := slices.Concat(p.manifests, p.pruned)
	before, err := declarations(ctx, remote, files)
	rewritten, after := map[string]bool{}, map[resource.Key]string{}
	for _, f := range files {
		rewritten[f.key] = true
		for _, document := range f.documents {
			after[document.Key] = f.key
		}
	}
	l := losses{map[string]bool{}, map[resource.Key]string{}}
	for _, f := range files {
		for _, declared := range before[f.key] {
			if after[declared.Key] == f.key {
				continue
			}
			l.files[f.key] = true
			if after[declared.Key] == "" && !slices.ContainsFunc(declared.AlsoIn, func(other string) bool { return !rewritten[other] }) {
				l.undeclared[declared.Key] = f.key
			}
		}
	}
	return l, err
}

// declarations is what each file declares in the bucket now, or will once it is read.
func declarations(ctx context.Context, remote *client.Client, files []*pushed) (map[string][]api.Declared, error) {
	declared := map[string][]api.Declared{}
	var rejected []string
	for _, f := range files {
		declared[f.key] = slices.Clone(f.report.Resources)
		if f.report.Verdict == api.Rejected {
			rejected = append(rejected, f.key)
		}
		if f.current.VersionID != f.report.VersionID && f.current.Data != nil {
			for _, document := range manifest.Read(f.key, f.current.Data).Documents {
				if !slices.ContainsFunc(f.report.Resources, func(d api.Declared) bool { return d.Key == document.Key }) {
					declared[f.key] = append(declared[f.key], api.Declared{Key: document.Key})
				}
			}
		}
	}
	if len(rejected) == 0 {
		return declared, nil
	}
	// A rejected file's report does not list what its last good version declares.
	entries, err := remote.Records(ctx, client.Home(rejected...), "")
	for _, entry := range entries {
		in := []string{entry.Desired.File}
		for _, rival := range entry.Rivals {
			in = append(in, rival.File)
		}
		for _, file := range in {
			if entry.Declared() && slices.Contains(rejected, file) {
				declared[file] = append(declared[file], api.Declared{Key: entry.Key, AlsoIn: in})
			}
		}
	}
	return declared, err
}

// showLosses lists what would be undeclared, and what would become of each.
func (s *session) showLosses(ctx context.Context, remote *client.Client, p *push, l losses) error {
	entries, err := remote.Readable(ctx, l.keys())
	if err != nil {
		return err
	}
	heirs := map[resource.Key]resource.Key{}
	for _, f := range p.manifests {
		for _, document := range f.documents {
			heirs[document.Policy.RenamedFrom] = document.Key
		}
	}
	var rows [][]render.Span
	for _, key := range l.keys() {
		fate := fateOf(entries[key], remote)
		if heir, ok := heirs[key]; ok {
			fate = render.Plain.Of("renamed to " + render.Name(heir))
		}
		rows = append(rows, []render.Span{render.Red.Of("  - " + render.Name(key)), render.Plain.Of(l.undeclared[key]), fate})
	}
	s.out.Line(render.Bold.Of("This undeclares " + render.Plural(len(rows), "resource") + ":"))
	s.out.Table(rows)
	return nil
}

func fateOf(entry *store.Entry, remote *client.Client) render.Span {
	switch {
	case entry == nil || entry.Unreadable != nil || !entry.Exists():
		return render.Plain.Of("")
	case entry.Key.Global():
		return render.Plain.Of("removed once nothing uses it")
	case !entry.Pinned():
		return render.Plain.Of("owns nothing in AWS")
	case entry.Guard.Protect:
		return render.Yellow.Of("protected, so held until approved")
	case entry.Desired.Policy.Deletion == resource.DeletionAbandon:
		return render.Plain.Of("left in AWS")
	}
	return render.Red.Of("deleted from AWS after " + render.Age(remote.Grace))
}
