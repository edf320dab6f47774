package cloudcontrol

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"konverge/internal/diff"
	"konverge/internal/driver"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

// readLag is how long after a write a read may still show what was before.
const readLag = time.Minute

// Observe implements driver.Session.
func (s *session) Observe(ctx context.Context, want driver.Desired, object resource.Object, _ bool) (driver.Observation, error) {
	in, err := s.comparison(ctx, want)
	if err != nil {
		return driver.Observation{}, err
	}
	if !s.typ.Has("read") {
		// What was sent is all that can be known.
		in.Live = in.Applied
		change, err := s.change(want, object, in)
		return driver.Observation{Change: change, DriftUnknown: true}, err
	}
	found, err := s.read(ctx, object.Identifier, want.Options)
	if err != nil {
		return driver.Observation{}, err
	}
	if wait := s.lagging(found, in); wait != nil {
		return driver.Observation{Unready: wait}, nil
	}
	if found == nil {
		return driver.Observation{Missing: true}, nil
	}
	in.Live = found.model
	change, err := s.change(want, object, in)
	return driver.Observation{Status: s.status(found.model), Change: change}, err
}

func (s *session) comparison(ctx context.Context, want driver.Desired) (in diff.Input, err error) {
	in.Ignore = s.ignored
	if in.Desired, err = secret.Reveal(ctx, s.Vault, want.Model); err != nil {
		return in, err
	}
	if applied := s.Record.Applied; applied != nil {
		if in.Applied, err = secret.RevealPast(ctx, s.Vault, applied.Model); err != nil {
			return in, err
		}
		if in.Applied == nil {
			in.Applied = resource.Fields{} // nil would mean an adoption.
		}
	}
	in.Attempted, err = secret.RevealPast(ctx, s.Vault, s.Record.Attempted)
	return in, err
}

// lagging doubts a read that does not yet show our last write. It compares with
// what was written, not with what is wanted now: a stale read can match a spec
// that has been changed back.
func (s *session) lagging(found *live, in diff.Input) *resource.Blocked {
	written, failure := s.Record.Written, s.Record.Failure
	if written == nil && found == nil && failure != nil && failure.Verb == resource.VerbCreate {
		written = &resource.Written{Verb: resource.VerbCreate, At: failure.At}
	}
	if written == nil {
		return nil
	}
	age := s.now().Sub(written.At)
	if age >= readLag {
		return nil
	}
	if found != nil && len(diff.Compare(s.typ, diff.Input{Desired: in.Applied, Applied: in.Applied, Live: found.model, Ignore: in.Ignore}).Changes) == 0 {
		return nil
	}
	reason := resource.Updating
	if written.Verb == resource.VerbCreate {
		reason = resource.Creating
	}
	return resource.Block(reason, "waiting for a read to show the change").After(min(max(age, time.Second), readLag-age))
}

func (s *session) change(want driver.Desired, object resource.Object, in diff.Input) (*driver.Change, error) {
	result := diff.Compare(s.typ, in)
	if len(result.Changes) == 0 {
		return nil, nil
	}
	change := &driver.Change{Plan: resource.Plan{Action: resource.ActionUpdate}}
	// Only AWS can say whether a conditional change is one that it can make.
	refused := s.Record.Failure != nil && s.Record.Failure.Reason == resource.UpdateNotSupported && reflect.DeepEqual(s.Record.Attempted, want.Model)
	tags, _ := s.typ.TagPath()
	var fixed []diff.Change
	for _, one := range result.Changes {
		if !s.updatable() || refused && one.Recreation == diff.Conditionally {
			one.Recreation = diff.Always
		}
		if one.Recreation == diff.Always {
			fixed = append(fixed, one)
		}
		isTag := len(tags) > 0 && tags.Covers(one.Path)
		change.Plan.Destructive = change.Plan.Destructive || one.Recreation != diff.Never || one.Action == diff.Remove && !isTag
		change.Plan.Differences = append(change.Plan.Differences, s.difference(one))
	}
	if len(fixed) > 0 {
		change.Plan.Action, change.Replace = resource.ActionReplace, s.replacement(want, object, fixed)
		return change, s.unlessAsked(fixed, in)
	}
	patch, err := resource.Decode[[]resource.Fields](resource.Encode(result.Patch))
	for _, op := range patch {
		if value, ok := op["value"]; ok {
			op["value"] = s.Vault.Seal(value)
		}
	}
	change.Request = request(actionUpdate, payload{Document: patch, Options: want.Options})
	return change, err
}

// unlessAsked refuses to replace an object over a difference that no edit made,
// such as AWS spelling a create-only value its own way.
func (s *session) unlessAsked(fixed []diff.Change, in diff.Input) error {
	if in.Applied == nil || reflect.DeepEqual(in.Applied, in.Desired) {
		return nil // The engine replaces neither on adoption nor for drift.
	}
	var differences []resource.Difference
	for _, one := range fixed {
		before, had := one.Path.Get(in.Applied)
		after, has := one.Path.Get(in.Desired)
		if !had && !has {
			before, after = in.Applied[one.Path[0]], in.Desired[one.Path[0]] // A tag's path is not one of the model.
		}
		if !reflect.DeepEqual(before, after) {
			return nil
		}
		differences = append(differences, s.difference(one))
	}
	return resource.Block(resource.UpdateNotSupported, "AWS differs where it cannot be updated, though the spec has not changed there (%s); match AWS's value, or list the field in %signore-fields",
		resource.Summarize(differences), resource.AnnotationPrefix)
}

// replacement deletes first only when the two could not exist side by side.
func (s *session) replacement(want driver.Desired, object resource.Object, fixed []diff.Change) driver.Replacement {
	moved := slices.ContainsFunc(fixed, func(one diff.Change) bool { return namesParent(one.Path) })
	sameName := want.Identifier == "" && len(want.Names) > 0 && slices.Equal(want.Names, object.Names) && !moved
	if s.typ.DeleteThenCreate || want.Identifier == object.Identifier || sameName {
		return driver.DeleteFirst
	}
	return driver.CreateFirst
}

// Create implements driver.Session.
func (s *session) Create(_ context.Context, want driver.Desired) (driver.Change, error) {
	model := s.typ.WithDefaultTags(want.Model, s.DefaultTags)
	if model == nil {
		model = resource.Fields{}
	}
	change := driver.Change{Plan: resource.Plan{Action: resource.ActionCreate}, Request: request(actionCreate, payload{Document: model, Options: want.Options})}
	for _, property := range s.typ.TopLevel() {
		if value, ok := model[property]; ok {
			change.Plan.Differences = append(change.Plan.Differences, s.difference(diff.Change{Path: schema.Path{property}, Action: diff.Add, Wanted: value}))
		}
	}
	return change, nil
}

// Delete implements driver.Session.
func (s *session) Delete(context.Context, resource.Object) (*driver.Change, error) {
	var options map[string]string
	if applied := s.Record.Applied; applied != nil {
		options = applied.Options
	}
	return &driver.Change{Plan: resource.Plan{Action: resource.ActionDelete, Destructive: true}, Request: request(actionDelete, payload{Options: options})}, nil
}

// hidden lists what may not be shown, whatever its value.
func (s *session) hidden() []schema.Path {
	paths := slices.Clone(s.typ.Sensitive())
	for _, path := range s.Record.SecretPaths {
		paths = append(paths, path)
	}
	return paths
}

// mask hides the parts of a value, found at a path, that are hidden.
func mask(value any, at schema.Path, hidden []schema.Path) any {
	if value != nil && at.Covered(hidden) {
		return resource.Mask
	}
	if !at.Holds(hidden) {
		return value
	}
	return resource.MapLeaves(value, func(path []string, leaf any) any {
		// A leaf above a hidden path is the same data in another shape, such as JSON in a string.
		if full := schema.Path(slices.Concat(at, path)); full.Covered(hidden) || full.Holds(hidden) {
			return resource.Mask
		}
		return leaf
	})
}

func (s *session) difference(one diff.Change) resource.Difference {
	hidden := s.hidden()
	difference := resource.Difference{
		Path: s.typ.SpecPath(one.Path), Change: string(one.Action), Recreation: string(one.Recreation),
		Found: mask(one.Found, one.Path, hidden), Wanted: mask(one.Wanted, one.Path, hidden),
	}
	if s.Record.Key.Kind == schema.KindCloudControl {
		difference.Path = "desiredState." + strings.Join(one.Path, ".")
	} else {
		difference.Found, difference.Wanted = s.spelled(difference.Found, one.Path), s.spelled(difference.Wanted, one.Path)
	}
	return difference
}

// spelled gives a value the field names that the spec has at its path.
func (s *session) spelled(value any, at schema.Path) any {
	var respell func(node *schema.Node, value any) any
	respell = func(node *schema.Node, value any) any {
		switch value := value.(type) {
		case []any:
			out := make([]any, len(value))
			for i, item := range value {
				out[i] = respell(node.Element(), item)
			}
			return out
		case resource.Fields:
			out := make(resource.Fields, len(value))
			for name, item := range value {
				child := node.Child(name)
				if node.Field(name) != nil {
					name = schema.FieldName(name)
				}
				out[name] = respell(child, item)
			}
			return out
		}
		return value
	}
	return respell(s.typ.Root.At(at), value)
}

func (s *session) status(model resource.Fields) resource.Fields {
	masked, _ := mask(model, nil, s.hidden()).(resource.Fields)
	status := s.typ.Status(masked)
	if s.Record.Key.Kind == schema.KindCloudControl {
		status["properties"] = masked
	}
	return status
}
