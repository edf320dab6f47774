package store

import "context"

var namespacesPartition = global("namespaces")

// AddNamespace lists a namespace among those that hold records.
func (s *Store) AddNamespace(ctx context.Context, namespace string) error {
	return s.put(ctx, address{namespacesPartition, namespace}.item())
}

// Namespaces lists every namespace that ever held a record, "_all" included.
func (s *Store) Namespaces(ctx context.Context) ([]string, error) {
	return s.sortKeys(ctx, namespacesPartition)
}

func pauseAddress(namespace string) address { return address{namespace + "#paused", "paused"} }

// PausedBy is who paused a whole namespace, or "".
func (s *Store) PausedBy(ctx context.Context, namespace string) (string, error) {
	it, err := s.get(ctx, pauseAddress(namespace))
	return textOf(it, "pausedBy"), err
}

// SetPausedBy pauses a whole namespace, or resumes it for "".
func (s *Store) SetPausedBy(ctx context.Context, namespace, caller string) error {
	if caller == "" {
		return s.remove(ctx, pauseAddress(namespace))
	}
	it := pauseAddress(namespace).item()
	it["format"], it["pausedBy"] = number(Format), text(caller)
	return s.put(ctx, it)
}
