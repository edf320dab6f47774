package engine

import (
	"context"
	"time"

	"konverge/internal/driver"
	"konverge/internal/provider"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

// declaredRoute is the route that the declaration asks for. It pins the record
// there, unless it is already pinned elsewhere.
func (s *step) declaredRoute(ctx context.Context) (provider.Route, error) {
	r := s.record
	_, ref, _, problems := schema.Envelope(r.Key.Kind, r.Desired.Spec)
	if err := r.Desired.Invalid(problems); err != nil {
		return provider.Route{}, err
	}
	route, err := s.Providers.Select(ctx, s, r, ref)
	if _, blocked := resource.AsBlocked(err); blocked && ref.Name == "" {
		if err := s.link(ctx, anyProvider, resource.NamespaceKey(r.Key.Namespace)); err != nil {
			return provider.Route{}, err
		}
	}
	if err != nil {
		return provider.Route{}, err
	}
	if r.Pinned() && !sameAccountAndRegion(route.Target, r.Target) {
		return provider.Route{}, resource.Block(resource.TargetChanged,
			"it is in account %s, region %s, and the manifest now says account %s, region %s; change that back, or declare it under a new name to make another there",
			r.Target.AccountID, r.Target.Region, route.Target.AccountID, route.Target.Region)
	}
	if r.Pinned() && r.TypeName != r.Desired.TypeName {
		return provider.Route{}, resource.Block(resource.TargetChanged,
			"it is a %s and the manifest now says %s; change that back, or declare it under a new name", r.TypeName, r.Desired.TypeName)
	}
	r.Target, r.TypeName = route.Target, r.Desired.TypeName
	return route, nil
}

func sameAccountAndRegion(a, b resource.Target) bool {
	return a.AccountID == b.AccountID && a.Region == b.Region
}

// connectPinned reaches what the record already has in AWS, even if the
// declaration no longer leads there.
func (s *step) connectPinned(ctx context.Context) error {
	if s.session != nil {
		return nil
	}
	route, err := s.pinnedRoute(ctx)
	if err != nil {
		return err
	}
	return s.connect(ctx, route)
}

// routeKept is how long a route serves for polls. Without that, every poll of a deployment would
// read the same Namespace and provider, and make hot keys of them.
const routeKept = 10 * time.Second

type routeKey struct {
	namespace string
	confined  bool
	target    resource.Target
}

type datedRoute struct {
	provider.Route
	at time.Time
}

// connectToPoll is connectPinned for a read of a call's status. It reports whether the route was remembered.
func (s *step) connectToPoll(ctx context.Context) (recalled bool, err error) {
	r := s.record
	key := routeKey{r.Key.Namespace, r.Desired.Confined(), r.Target}
	if known, ok := s.routes.Load(key); ok && s.poll != nil && s.Now().Sub(known.(datedRoute).at) < routeKept {
		return true, s.connect(ctx, known.(datedRoute).Route)
	}
	route, err := s.pinnedRoute(ctx)
	if err != nil {
		return false, err
	}
	if route.Target == key.target {
		s.routes.Store(key, datedRoute{route, s.Now()})
	}
	return false, s.connect(ctx, route)
}

func (s *step) pinnedRoute(ctx context.Context) (provider.Route, error) {
	r := s.record
	route, err := s.declaredRoute(ctx)
	if _, blocked := resource.AsBlocked(err); blocked {
		route, err = s.Providers.Named(ctx, s, r, schema.ProviderRef{Name: r.Target.Provider, Region: r.Target.Region})
		route.Target.Region = r.Target.Region
	}
	if err == nil && !sameAccountAndRegion(route.Target, r.Target) {
		err = resource.Block(resource.TargetChanged, "it is in account %s, and its provider now leads to account %s; change the provider back, or run `konverge forget %s`",
			r.Target.AccountID, route.Target.AccountID, r.Key.Short())
	}
	return route, err
}

func (s *step) connect(ctx context.Context, route provider.Route) error {
	r := s.record
	cfg, _, err := s.Providers.Connect(ctx, route)
	if err != nil {
		return err
	}
	cfg = s.Pacer.Config(cfg, route.Target, s.caller)
	var pins []map[string]resource.SecretPin
	if r.Applied != nil {
		pins = append(pins, r.Applied.Secrets)
	}
	if r.Operation != nil {
		pins = append(pins, r.Operation.Applying.Secrets)
	}
	access := driver.Access{AWS: cfg, Partition: route.Partition, DefaultTags: route.DefaultTags, Vault: secret.NewVault(cfg, pins...), Step: s.id}
	s.access = access
	s.session = s.DriverFor(r.Key.Kind).Open(func() driver.Subject { return driver.NewSubject(r, access) })
	return nil
}
