package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

// maxCycleSearch bounds the records read in looking for a cycle.
const maxCycleSearch = 2000

// awaitTargets blocks until all that the record depends on is Ready. A record
// that is already applied is not disturbed while its values stay the same.
func (s *step) awaitTargets(ctx context.Context, targets []resource.Key) error {
	r := s.record
	applied := r.Applied != nil && r.Applied.Generation == r.Generation
	var waiting *resource.Blocked
	for _, key := range targets {
		target, err := s.Get(ctx, key)
		if err != nil {
			return err
		}
		switch {
		case waiting != nil:
		case !target.Exists() || !target.Admits(r.Key.Namespace):
			waiting = s.unavailable(key)
		case s.preview != nil && target.Declared():
		case !target.Ready() && (!applied || !inputsCurrent(r.Applied, target)):
			waiting = resource.Block(resource.ReferenceNotReady, "waiting for %s, which is %s", s.name(key), target.State.Reason)
		}
	}
	// What was never made can be in a cycle only by waiting.
	if len(targets) > 0 && !applied && (waiting != nil || r.Applied != nil || s.preview != nil) {
		if err := s.refuseCycle(ctx); err != nil {
			return err
		}
	}
	if waiting != nil {
		return waiting.After(wakeBackstop)
	}
	return nil
}

// unavailable does not tell another namespace's missing resources from its private ones.
func (s *step) unavailable(key resource.Key) *resource.Blocked {
	if namespace := s.record.Key.Namespace; key.Namespace != namespace && !key.Global() {
		return resource.Block(resource.ReferenceNotReady, "waiting for %s, which no file declares with %sshare-with admitting %s", key, resource.AnnotationPrefix, namespace)
	}
	return resource.Block(resource.ReferenceNotReady, "waiting for %s, which no file declares", key.Short())
}

func inputsCurrent(applied *resource.Applied, target *resource.Record) bool {
	return !slices.ContainsFunc(applied.Inputs, func(in resource.Input) bool { return in.Target == target.Key && !in.Current(target) })
}

// name is another record's key as this one's author would write it.
func (s *step) name(key resource.Key) string {
	if key.Namespace == s.record.Key.Namespace {
		return key.Short()
	}
	return key.String()
}

// stranger names another record, unless that would tell a tenant of its neighbours.
func (s *step) stranger(key resource.Key) string {
	if s.record.Desired.Confined() && key.Namespace != s.record.Key.Namespace {
		return "a resource of another namespace"
	}
	return s.name(key)
}

func (s *step) refuseCycle(ctx context.Context) error {
	seen := map[resource.Key]bool{}
	var search func(from *resource.Record, path []string) error
	search = func(from *resource.Record, path []string) error {
		targets, _ := schema.Dependencies(from)
		for _, key := range targets {
			if seen[key] || len(seen) >= maxCycleSearch {
				continue
			}
			target, err := s.Get(ctx, key)
			if err != nil {
				return err
			}
			if !target.Declared() || !target.Admits(from.Key.Namespace) {
				continue
			}
			onward := append(slices.Clip(path), s.stranger(key))
			if key == s.record.Key {
				// Breaking the cycle makes a member Ready, which wakes the rest in turn.
				return resource.Block(resource.DependencyCycle, "%s; remove one of these references", strings.Join(onward, " -> ")).After(wakeBackstop)
			}
			seen[key] = true
			if err := search(target, onward); err != nil {
				return err
			}
		}
		return nil
	}
	return search(s.record, []string{s.record.Key.Short()})
}

// resolve replaces the spec's references by their values, and its secrets by placeholders.
func (s *step) resolve(ctx context.Context) (resource.Fields, []resource.Input, error) {
	r := s.record
	var inputs []resource.Input
	spec, err := manifest.Substitute(schema.Expand(r.Key.Kind, r.Desired.Spec), r.Key.Namespace, func(ref manifest.Reference) (any, error) {
		switch ref.Source {
		case manifest.FromAWS:
			return map[string]string{"accountId": r.Target.AccountID, "region": r.Target.Region, "partition": s.access.Partition}[ref.Path[0]], nil
		case manifest.FromResource:
			value, err := s.lookup(ctx, ref)
			inputs = append(inputs, resource.Input{Target: ref.Target, Path: ref.Path, Digest: resource.Digest(value)})
			return value, err
		default:
			if strings.Contains(ref.Name, resource.Unknown) {
				return resource.Unknown, nil
			}
			return s.access.Vault.Resolve(ctx, ref)
		}
	})
	if bad, ok := errors.AsType[*manifest.ReferenceError](err); ok {
		err = r.Desired.InvalidField(bad.Path, "%s", bad.Message)
	}
	return spec, inputs, err
}

func (s *step) lookup(ctx context.Context, ref manifest.Reference) (any, error) {
	target, err := s.Get(ctx, ref.Target)
	if err != nil {
		return nil, err
	}
	value, found := target.Lookup(ref.Path)
	if s.preview != nil && s.preview.unsettled(ref, found) {
		return resource.Unknown, nil
	}
	if !found {
		return nil, resource.Block(resource.ReferenceNotReady, "%s: %s has no %s; `konverge get %s -o yaml` shows what it has",
			ref.Field, s.name(ref.Target), strings.Join(ref.Path, "."), ref.Target.Short()).After(wakeBackstop)
	}
	if resource.AnyString(value, func(text string) bool { return secret.Holds(text) || strings.Contains(text, resource.Mask) }) {
		return nil, s.record.Desired.InvalidField(ref.Field, "%s is sensitive, so konverge does not keep it; refer to the secret itself with ${{ secret:NAME }}", ref.Text)
	}
	return value, nil
}
