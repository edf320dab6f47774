package engine

import (
	"context"
	"slices"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

// configure makes Ready a provider or a namespace. They make nothing in AWS,
// and their declarations are in force whatever their state.
func (s *step) configure(ctx context.Context) (outcome, error) {
	r := s.record
	s.usedAll = true
	if r.Status.ObservedGeneration != r.Generation {
		r.Outbox.WakeDependents = true
	}
	if r.Key.Kind == resource.KindProvider {
		route, err := s.Providers.Named(ctx, s, r, schema.ProviderRef{Name: r.Key.Name})
		if err != nil {
			return outcome{}, err
		}
		_, session, err := s.Providers.Connect(ctx, route)
		if err != nil {
			return outcome{}, err
		}
		r.Status.Fields = resource.Fields{"accountId": route.Target.AccountID, "assumedRoleArn": session}
	} else {
		_, problems := schema.Bind(r.Key.Kind, nil, r.Desired.Spec, schema.BindOptions{})
		if err := r.Desired.Invalid(problems); err != nil {
			return outcome{}, err
		}
	}
	if err := s.authorizeSettings(ctx, resource.Digest(r.Generation)); err != nil {
		return outcome{}, err
	}
	s.synced, r.Approval = true, nil
	r.Applied = &resource.Applied{Generation: r.Generation, Digest: r.Desired.Digest, Uses: slices.Clone(s.used)}
	r.SetState(resource.Synced, "", s.Now())
	return outcome{}, nil
}
