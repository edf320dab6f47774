package request

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"konverge/internal/api"
	"konverge/internal/manifest"
	"konverge/internal/resource"
)

// warn adds the problems that only the deployment's records can show.
func (d *draft) warn(ctx context.Context, forecasts []api.Forecast) error {
	if d.request.RemovalsOnly {
		return nil
	}
	declared := map[string][]string{}
	for _, f := range forecasts {
		for _, hold := range f.Holds {
			if hold.Code != resource.CodeUndeclared {
				continue
			}
			if err := d.warnOfUndeclared(ctx, d.records[f.Key], hold.Resource, declared); err != nil {
				return err
			}
		}
	}
	return d.warnOfSecondDefault(ctx)
}

func (d *draft) addWarning(r *resource.Record, path, code, message string) {
	problem := resource.Problem{Severity: resource.SeverityWarning, Code: code, Path: path, Message: message}
	d.problems = append(d.problems, r.Desired.Positions.Locate(r.Desired.File, problem))
}

// warnOfUndeclared tells of a reference to something that no file declares. declared remembers each namespace's names.
func (d *draft) warnOfUndeclared(ctx context.Context, r *resource.Record, target string, declared map[string][]string) error {
	key, err := resource.ParseKey(target, resource.AllNamespaces)
	if err != nil {
		return err
	}
	message := fmt.Sprintf("%s refers to %s, which no file declares for it to use", r.Key.Short(), r.NameOf(key))
	// What another namespace does not share must look the same as what it does not have.
	if key.Namespace == r.Key.Namespace {
		if declared[key.Namespace] == nil {
			if declared[key.Namespace], err = d.namesIn(ctx, key.Namespace); err != nil {
				return err
			}
		}
		message = fmt.Sprintf("%s refers to %s, which no file declares%s", r.Key.Short(), key.Short(), suggest(key, r.Key, declared[key.Namespace]))
	}
	references, _ := manifest.References(r.Desired.Spec, r.Key.Namespace)
	field := ""
	if i := slices.IndexFunc(references, func(ref manifest.Reference) bool { return ref.Target == key }); i >= 0 {
		field = references[i].Field
	}
	d.addWarning(r, field, manifest.CodeInvalidReference, message)
	return nil
}

// suggest looks for a slip in the name, and failing that in the kind.
func suggest(missing, user resource.Key, declared []string) string {
	var sameKind, sameName []string
	for _, short := range declared {
		switch kind, name, _ := strings.Cut(short, "/"); {
		case short == user.Short():
		case kind == missing.Kind:
			sameKind = append(sameKind, short)
		case name == missing.Name:
			sameName = append(sameName, short)
		}
	}
	if suggestion := manifest.DidYouMean(missing.Short(), sameKind); suggestion != "" || len(sameName) == 0 {
		return suggestion
	}
	return fmt.Sprintf("; did you mean %q?", sameName[0])
}

// namesIn are the "Kind/name" that a namespace would declare after the push.
func (d *draft) namesIn(ctx context.Context, namespace string) ([]string, error) {
	entries, err := d.Engine.Store.List(ctx, namespace, "")
	var names []string
	for _, entry := range entries {
		if entry.Declared() && d.records[entry.Key] == nil {
			names = append(names, entry.Key.Short())
		}
	}
	for key, r := range d.records {
		if r.Declared() && key.Namespace == namespace {
			names = append(names, key.Short())
		}
	}
	slices.Sort(names)
	return names, err
}

// warnOfSecondDefault tells of a default provider in the push that is not the only one.
func (d *draft) warnOfSecondDefault(ctx context.Context) error {
	var pushed []resource.Key
	for key, r := range d.records {
		if r.Declared() && r.Desired.DefaultProvider {
			pushed = append(pushed, key)
		}
	}
	if len(pushed) == 0 {
		return nil
	}
	stored, err := d.Engine.Store.DefaultProviders(ctx)
	stored = slices.DeleteFunc(stored, func(key resource.Key) bool { return d.records[key] != nil })
	if len(stored) == 0 {
		return err
	}
	r := d.records[slices.MinFunc(pushed, resource.Key.Compare)]
	first := slices.MinFunc(append(stored, r.Key), resource.Key.Compare)
	d.addWarning(r, "spec.default", manifest.CodeInvalidValue,
		fmt.Sprintf("%s is a default provider too, and the first by name, %s, is used; keep default: true on one", stored[0].Short(), first.Short()))
	return nil
}
