package engine

import (
	"context"

	"konverge/internal/resource"
)

// redact masks a message of the engine's own.
func (s *step) redact(ctx context.Context, message string) string {
	if s.session == nil {
		return message
	}
	return s.session.Message(ctx, message)
}

// report takes in a driver's status fields and memo.
func (s *step) report(fields resource.Fields, memo string) {
	r := s.record
	if memo != "" {
		r.Memo = memo
	}
	if fields == nil {
		return
	}
	if r.Ready() && resource.Digest(fields) != resource.Digest(r.Status.Fields) && len(fields)+len(r.Status.Fields) > 0 {
		r.Outbox.WakeDependents = true
	}
	r.Status.Fields = fields
}
