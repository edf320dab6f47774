package engine

import (
	"context"

	"konverge/internal/awserr"
	"konverge/internal/resource"
	"konverge/internal/secret"
)

// All that comes from a driver passes through this file before it is stored or logged.

func (s *step) secrets(ctx context.Context) (secret.Redactor, error) {
	if s.subject.Vault == nil {
		return secret.Redactor{}, nil
	}
	if s.redactor == nil {
		redactor, err := s.subject.Vault.Redactor(ctx)
		if err != nil {
			return secret.Redactor{}, err
		}
		s.redactor = &redactor
	}
	return *s.redactor, nil
}

func (s *step) redact(ctx context.Context, message string) string {
	if message == "" {
		return ""
	}
	redactor, err := s.secrets(ctx)
	if err != nil {
		return "the message is withheld, since the secrets that it may hold cannot be read: " + awserr.Message(err)
	}
	return redactor.Text(message)
}

// report takes in a driver's status fields and memo.
func (s *step) report(ctx context.Context, fields resource.Fields, memo string) error {
	r := s.record
	if memo != "" {
		r.Memo = memo
	}
	if fields == nil {
		return nil
	}
	redactor, err := s.secrets(ctx)
	if err != nil {
		return err
	}
	fields, _ = redactor.Value(fields).(resource.Fields)
	if r.Ready() && resource.Digest(fields) != resource.Digest(r.Status.Fields) && len(fields)+len(r.Status.Fields) > 0 {
		r.Outbox.WakeDependents = true
	}
	r.Status.Fields = fields
	return nil
}

func (s *step) redactPlan(ctx context.Context, plan *resource.Plan) error {
	redactor, err := s.secrets(ctx)
	if err != nil {
		return err
	}
	differences := func(list []resource.Difference) {
		for i := range list {
			d := &list[i]
			d.Path, d.Found, d.Wanted = redactor.Text(d.Path), redactor.Value(d.Found), redactor.Value(d.Wanted)
			if d.Drift != nil {
				d.Drift.Actual, d.Drift.Previous = redactor.Text(d.Drift.Actual), redactor.Text(d.Drift.Previous)
			}
		}
	}
	differences(plan.Differences)
	for i := range plan.Parts {
		plan.Parts[i].PhysicalID = redactor.Text(plan.Parts[i].PhysicalID)
		differences(plan.Parts[i].Differences)
	}
	for i, note := range plan.Notes {
		plan.Notes[i] = redactor.Text(note)
	}
	return nil
}
