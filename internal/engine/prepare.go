package engine

import (
	"context"
	"errors"
	"slices"

	"konverge/internal/driver"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

// wanted is the declaration made ready for AWS.
type wanted struct {
	driver.Desired
	applied resource.Applied
}

// cause identifies what is asked for, to operations, failures and approvals.
func (w *wanted) cause() string {
	return resource.Digest(resource.Applied{Generation: w.applied.Generation, Digest: w.Digest})
}

// prepare picks the account, resolves the references and binds the spec.
func (s *step) prepare(ctx context.Context) (*wanted, error) {
	if s.prepared != nil {
		return s.prepared, nil
	}
	r := s.record
	targets, problems := schema.Dependencies(r)
	if err := errors.Join(s.linkNamespace(ctx), s.link(ctx, targets...)); err != nil {
		return nil, err
	}
	s.usedAll = true
	if err := r.Desired.Invalid(problems); err != nil {
		return nil, err
	}
	route, err := s.declaredRoute(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.templateReady(); err != nil {
		return nil, err
	}
	if err := s.awaitTargets(ctx, targets); err != nil {
		return nil, err
	}
	if err := s.connect(ctx, route); err != nil {
		return nil, err
	}
	spec, inputs, err := s.resolve(ctx)
	if err != nil {
		return nil, err
	}
	desired, err := s.session.Bind(ctx, spec)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(append([]string{desired.Identifier, desired.Adopt}, desired.Names...), secret.Holds) {
		return nil, r.Desired.InvalidField("spec", "a secret cannot be part of the resource's name or identifier, which konverge must store")
	}
	s.note(desired)
	want := &wanted{Desired: desired, applied: resource.Applied{
		Generation: r.Generation, Model: desired.Model, Options: desired.Options, Source: desired.Source,
		Ignored: r.Desired.Policy.IgnoreFields, Inputs: inputs, Uses: slices.Clone(s.used), Secrets: s.access.Vault.Pins(),
	}}
	if resource.Digest(spec) != resource.Digest(r.Desired.Spec) {
		want.applied.Spec = spec
	}
	want.Digest = digestOf(want.applied, want.applied.Ignored)
	// To leave more fields to others is no change of spec, and must not overwrite drift that is only reported.
	if last := r.Applied; last != nil && digestOf(*last, nil) == digestOf(want.applied, nil) &&
		!slices.ContainsFunc(last.Ignored, func(path string) bool { return !slices.Contains(want.applied.Ignored, path) }) {
		want.Digest = last.Digest
	}
	want.applied.Digest, s.prepared = want.Digest, want
	return want, nil
}

func digestOf(applied resource.Applied, ignored []string) string {
	return resource.Digest(resource.Applied{Model: applied.Model, Options: applied.Options, Source: applied.Source, Ignored: ignored})
}

// note records what a bound spec shows of itself.
func (s *step) note(desired driver.Desired) {
	r := s.record
	if r.Wants.Generation == r.Generation && r.Wants.Source != desired.Source {
		r.Generation++
		r.SetState(resource.Updating, "the template has changed", s.Now())
	}
	r.Wants = resource.Naming{Generation: r.Generation, Identifier: desired.Identifier, Names: desired.Names, Source: desired.Source}
	for _, path := range secret.Paths(desired.Model) {
		if !slices.ContainsFunc(r.SecretPaths, func(known []string) bool { return slices.Equal(known, path) }) {
			r.SecretPaths = append(r.SecretPaths, path)
		}
	}
}

func (s *step) templateReady() error {
	r := s.record
	switch template := r.Desired.Template; {
	case template == nil:
		return nil
	case template.Problem != "":
		return r.Desired.InvalidField("spec.templatePath", "%s", template.Problem)
	case template.Missing:
		return resource.Block(resource.ReferenceNotReady, "waiting for the template %s, which is not in the manifest bucket", template.Key)
	case r.AwaitsOtherHalf(s.Now()) != nil && s.preview == nil:
		return r.AwaitsOtherHalf(s.Now())
	}
	return nil
}
