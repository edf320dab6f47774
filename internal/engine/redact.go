package engine

import (
	"context"
	"strings"

	"konverge/internal/awserr"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/secret"
)

// All that comes from a driver passes through this file before it is stored or logged.

func (s *step) secrets(ctx context.Context) (secret.Redactor, error) {
	if s.subject.Vault == nil {
		return secret.Redactor{}, nil
	}
	if s.redactor == nil {
		redactor, err := s.subject.Vault.Redactor(ctx, s.publicText()...)
		if err != nil {
			return secret.Redactor{}, err
		}
		s.redactor = &redactor
	}
	return *s.redactor, nil
}

// publicText is what the record shows in any case, and what AWS may build ARNs and addresses from.
func (s *step) publicText() []string {
	r := s.record
	public := []string{r.Target.AccountID, r.Target.Region}
	for _, object := range r.Objects() {
		public = append(append(public, object.Identifier), object.Names...)
	}
	resource.AnyString(r.Desired.Spec, func(text string) bool {
		if len(text) <= 256 && !manifest.HasReference(text) {
			public = append(public, text)
		}
		return false
	})
	return public
}

const withheld = "AWS refused, and its message is withheld: it may quote a secret that the resource's role can no longer read, which konverge so cannot mask"

// redactAWS is redact for AWS's own words, which may quote a value that a path would mask.
func (s *step) redactAWS(ctx context.Context, message string) string {
	if redactor, err := s.secrets(ctx); err == nil && redactor.Blind && !strings.HasPrefix(message, "read secret ") {
		return withheld
	}
	return s.redact(ctx, message)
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
	if redactor.Blind && s.prepared == nil {
		return nil // They may hold a secret of the change in flight.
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
