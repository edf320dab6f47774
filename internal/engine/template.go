package engine

import (
	"context"

	"konverge/internal/resource"
)

// Template reads the template that a record's object has generated. It saves nothing.
func (e *Engine) Template(ctx context.Context, key resource.Key) (string, error) {
	entry, err := e.Store.Get(ctx, key)
	if err != nil {
		return "", err
	}
	if entry.Object == nil {
		return "", resource.Block(resource.NotFound, "%s has nothing in AWS yet", key.Short())
	}
	s := newStep(e.newRequestBatch(), entry, trigger{}, false)
	s.preview = &preview{}
	if err := s.connectPinned(ctx); err != nil {
		return "", err
	}
	return s.session.Template(ctx, *entry.Object)
}
