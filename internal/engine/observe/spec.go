package observe

import (
	"context"
	"slices"

	"konverge/internal/driver"
	"konverge/internal/engine/decide"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

// Spec makes a record's declaration ready for AWS.
type Spec struct {
	turn   *Turn
	wanted *decide.Wanted
}

// Prepare picks the account and connects to it, resolves the references and binds the spec. It does so once a turn.
func (s *Spec) Prepare(ctx context.Context) (want *decide.Wanted, err error) {
	if s.wanted == nil {
		s.wanted, err = s.prepare(ctx)
	}
	return s.wanted, err
}

func (s *Spec) prepare(ctx context.Context) (*decide.Wanted, error) {
	t, r := s.turn, s.turn.Record
	targets, problems := schema.Dependencies(r)
	if err := t.LinkNamespace(ctx); err != nil {
		return nil, err
	}
	t.Links.Use(targets...)
	t.Links.Complete = true
	if err := r.Desired.Invalid(problems); err != nil {
		return nil, err
	}
	route, err := t.Account.aim(ctx)
	if err != nil {
		return nil, err
	}
	if err := templateUsable(r.Desired); err != nil {
		return nil, err
	}
	if err := awaitTargets(ctx, t, targets); err != nil {
		return nil, err
	}
	namespace, err := t.Namespace(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.Account.connect(ctx, route, namespace); err != nil {
		return nil, err
	}
	want, err := s.bind(ctx, r.Desired.PolicyUnder(namespace))
	if err != nil {
		return nil, err
	}
	records, err := t.Table.Records(ctx, targets)
	want.UsesNew = slices.ContainsFunc(records, func(target *resource.Record) bool { return decide.IsNew(target, t.Now()) })
	return want, err
}

func (s *Spec) bind(ctx context.Context, policy resource.Policy) (*decide.Wanted, error) {
	t, r := s.turn, s.turn.Record
	spec, taken, err := resolve(ctx, t)
	if err != nil {
		return nil, err
	}
	desired, err := t.Account.Session.Bind(ctx, spec)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(append([]string{desired.Identifier, desired.Adopt}, desired.Names...), secret.Holds) {
		return nil, r.Desired.InvalidField("spec", "a secret cannot be part of the resource's name or identifier, which konverge must store")
	}
	s.raiseGenerationIfSourceChanged(desired)
	r.Wants = resource.Naming{Generation: r.Generation, Identifier: desired.Identifier, Names: desired.Names, Source: desired.Source}
	r.AddSecretPaths(secret.Paths(desired.Model))

	want := &decide.Wanted{Desired: desired, Policy: policy, Applied: resource.Applied{
		Generation: r.Generation, Model: desired.Model, Options: desired.Options, Source: desired.Source,
		Ignored: policy.IgnoreFields, Uses: t.Links.Used(), Secrets: t.Account.access.Vault.Pins(),
	}}
	for _, parent := range desired.Parents {
		want.Applied.Parents = append(want.Applied.Parents, resource.ClaimOn(r.Target, parent.TypeName, parent.Identifier).Link())
	}
	for _, one := range taken {
		want.Applied.Inputs = append(want.Applied.Inputs, resource.Input{Target: one.target.Key, Path: one.path, Digest: resource.Digest(one.value)})
		want.Pointers = resource.MergePointers(want.Pointers, decide.PointersAt(one.target, one.path, one.value, desired.Model))
	}
	if resource.Digest(spec) != resource.Digest(r.Desired.Spec) {
		want.Applied.Spec = spec
	}
	want.Digest = decide.Digest(want.Applied, r.Applied)
	want.Applied.Digest = want.Digest
	return want, nil
}

// raiseGenerationIfSourceChanged covers a template that the spec names by URL, whose changes ingest does not see.
func (s *Spec) raiseGenerationIfSourceChanged(desired driver.Desired) {
	r := s.turn.Record
	if r.Wants.Generation == r.Generation && r.Wants.Source != desired.Source {
		r.Generation++
		r.SetState(resource.Updating, "the template has changed", s.turn.Now())
	}
}

func templateUsable(declared resource.Declaration) error {
	switch template := declared.Template; {
	case template == nil:
		return nil
	case template.Problem != "":
		return declared.InvalidField("spec.templatePath", "%s", template.Problem)
	case template.Missing:
		return resource.Block(resource.ReferenceNotReady, "waiting for the template %s, which is not in the manifest bucket", template.Key)
	}
	return nil
}
