package cloudcontrol

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"regexp"
	"slices"
	"time"

	"konverge/internal/sandbox/iam"
	"konverge/internal/sandbox/sim"
	"konverge/internal/sandbox/wire"
)

const (
	tokenLifetime    = 36 * time.Hour
	requestRetention = 7 * 24 * time.Hour
	inProgress       = "IN_PROGRESS"
)

var clientToken = regexp.MustCompile(`^[-A-Za-z0-9+/=]{1,128}$`)

type mutation struct {
	typeInput
	ClientToken                             *string
	Identifier, DesiredState, PatchDocument string
}

// request is an asynchronous create, update or delete.
type request struct {
	Target
	token, operation, status string
	identifier               string
	code, message            string
	model, desired           Model
	hooks                    []HookResult
	made, changed            time.Time
	digest                   [sha256.Size]byte
	timer                    *sim.Timer
	// run is the handler. It takes effect when the request ends.
	run func(*iam.Principal) (Resource, error)
}

// planner checks what can be checked at once, and sets the request's identifier and handler.
type planner func(*request, *Type, *mutation) error

func (s *Service) mutate(operation string, plan planner) func(*wire.Request, *mutation) (wire.Object, error) {
	return func(r *wire.Request, in *mutation) (wire.Object, error) {
		if in.ClientToken != nil && !clientToken.MatchString(*in.ClientToken) {
			return nil, wire.Invalid("1 validation error detected: Value '%s' at 'clientToken' failed to satisfy constraint: Member must match %s", *in.ClientToken, clientToken)
		}
		at, t, err := s.target(r, in.typeInput, operation)
		if err != nil {
			return nil, err
		}
		now := s.world.Now()
		q := &request{Target: at, operation: operation, status: inProgress, made: now, changed: now, digest: sha256.Sum256(wire.Marshal([]any{operation, in}))}
		key := address{Target{Account: r.Account, Region: r.Region}, *cmp.Or(in.ClientToken, new(""))}
		if first := s.tokens[key]; key.key != "" && s.holdsToken(first) {
			if first.digest != q.digest || s.ReplayConflicts {
				return nil, wire.Errorf("ClientTokenConflictException", "ClientToken %s is already associated with an existing operation with RequestToken %s", key.key, first.token)
			}
			return wire.Object{"ProgressEvent": s.progress(first)}, nil
		}
		if err := plan(q, t, in); err != nil {
			return nil, synchronous(err)
		}
		s.tokens[key] = q
		s.start(q, r.Principal)
		return wire.Object{"ProgressEvent": s.progress(q)}, nil
	}
}

func (s *Service) holdsToken(q *request) bool {
	return q != nil && s.world.Now().Sub(q.made) < tokenLifetime && (q.status != "FAILED" || !s.RerunsFailures)
}

// claim names the request's resource, unless another request is working on it.
func (s *Service) claim(q *request, id string) error {
	if other := s.busy[address{q.Target, id}]; other != nil && id != "" {
		return wire.Errorf("ConcurrentOperationException", "Concurrent operation found for resource %s with RequestToken %s", id, other.token)
	}
	q.identifier = id
	return nil
}

func (s *Service) claimExisting(q *request, t *Type, given string) error {
	id, err := s.primary(t, q.Target, given)
	if err != nil {
		return err
	}
	return s.claim(q, id)
}

func (s *Service) planCreate(q *request, t *Type, in *mutation) error {
	if err := checkLength("desiredState", in.DesiredState, maxDocument); err != nil {
		return err
	}
	var desired Model
	if wire.Unmarshal([]byte(in.DesiredState), &desired) != nil || desired == nil {
		return wire.Invalid("Model validation failed (DesiredState is not a JSON object)")
	}
	if err := t.Validate(desired); err != nil {
		return err
	}
	q.desired = desired
	q.run = func(who *iam.Principal) (Resource, error) { return s.store.Create(who, q.Target, desired) }
	return s.claim(q, identifier(t.doc.PrimaryIdentifier, desired))
}

func (s *Service) planUpdate(q *request, t *Type, in *mutation) error {
	if err := cmp.Or(checkLength("patchDocument", in.PatchDocument, maxDocument), s.claimExisting(q, t, in.Identifier)); err != nil {
		return err
	}
	live := s.store.find(q.Target, q.identifier)
	if live == nil {
		return notFound(q.Target, q.identifier)
	}
	desired, err := t.patched(live.Properties, s.store.shown(t, live), in.PatchDocument)
	if err != nil {
		return err
	}
	q.model, q.desired = t.Visible(desired), desired
	own := clone(desired)
	omitted := s.store.takeOutChildren(live, own)
	q.run = func(who *iam.Principal) (Resource, error) {
		updated, err := s.store.Update(who, q.Target, q.identifier, own)
		if err == nil {
			s.store.dropOmitted(omitted)
		}
		return updated, err
	}
	return nil
}

func (s *Service) planDelete(q *request, t *Type, in *mutation) error {
	q.run = func(who *iam.Principal) (Resource, error) {
		return Resource{}, s.store.Delete(who, q.Target, q.identifier)
	}
	return s.claimExisting(q, t, in.Identifier)
}

func (s *Service) start(q *request, who *iam.Principal) {
	q.token = s.world.UUID()
	s.requests[q.token], s.busy[address{q.Target, q.identifier}], s.made = q, q, append(s.made, q)
	q.timer = s.world.After(cmp.Or(s.store.Behaviour(q.Target, q.identifier).Latency, s.Latency), func() {
		if s.Hooks != nil {
			q.hooks = s.Hooks(q.Target, q.operation, q.desired)
		}
		if q.message = HookFailure(q.hooks); q.message != "" {
			s.finish(q, "FAILED")
			return
		}
		result, err := q.run(who)
		s.finish(q, "SUCCESS")
		if err == nil {
			q.identifier = cmp.Or(result.Identifier, q.identifier)
			return
		}
		failure, ok := errors.AsType[*HandlerError](err)
		if !ok {
			failure = &HandlerError{Code: "InvalidRequest", Message: wire.AsError(err).Message}
		}
		q.status, q.code, q.message = "FAILED", failure.Code, failure.Message
		// A duplicate goes on naming the resource that was there first.
		if q.operation == Create && (failure.Code != "AlreadyExists" || failure.Identifier != "") {
			q.identifier = failure.Identifier
		}
	})
}

func (s *Service) finish(q *request, status string) {
	delete(s.busy, address{q.Target, q.identifier})
	q.status, q.changed, q.run = status, s.world.Now(), nil
}

func (s *Service) progress(q *request) wire.Object {
	event := wire.Object{
		"TypeName": q.TypeName, "RequestToken": q.token, "Operation": q.operation, "OperationStatus": q.status, "EventTime": wire.Epoch(q.changed),
	}.With("Identifier", q.identifier).With("ErrorCode", q.code).With("StatusMessage", q.message)
	if q.hooks != nil {
		event["HooksRequestToken"] = q.token
	}
	if q.status != inProgress {
		return event
	}
	if q.model != nil {
		event["ResourceModel"] = string(wire.Marshal(q.model))
	}
	if wait := s.store.Behaviour(q.Target, q.identifier).RetryAfter; wait > 0 {
		event["RetryAfter"] = wire.Epoch(s.world.Now().Add(wait))
	}
	return event
}

func (s *Service) visible(r *wire.Request, q *request) bool {
	return q != nil && q.Account == r.Account && q.Region == r.Region && s.world.Now().Sub(q.made) < requestRetention
}

type tokenInput struct{ RequestToken string }

func (s *Service) getStatus(r *wire.Request, in *tokenInput) (wire.Object, error) {
	q := s.requests[in.RequestToken]
	if !s.visible(r, q) {
		return nil, wire.Errorf("RequestTokenNotFoundException", "Request with token %s was not found", in.RequestToken)
	}
	hooks := []wire.Object{}
	for _, result := range q.hooks {
		hooks = append(hooks, result.event())
	}
	return wire.Object{"ProgressEvent": s.progress(q), "HooksProgressEvent": hooks}, nil
}

func (s *Service) cancel(r *wire.Request, in *tokenInput) (wire.Object, error) {
	if _, err := s.getStatus(r, in); err != nil {
		return nil, err
	}
	q := s.requests[in.RequestToken]
	if !q.timer.Stop() {
		return nil, wire.Errorf("ConcurrentModificationException", "Request with token %s has status %s and cannot be cancelled", q.token, q.status)
	}
	q.status, q.changed = "CANCEL_IN_PROGRESS", s.world.Now()
	s.world.After(s.Latency, func() { s.finish(q, "CANCEL_COMPLETE") })
	return s.getStatus(r, in)
}

type listRequestsInput struct {
	paging
	ResourceRequestStatusFilter struct{ Operations, OperationStatuses []string }
}

func (s *Service) listRequests(r *wire.Request, in *listRequestsInput) (wire.Object, error) {
	size, err := in.size()
	if err != nil {
		return nil, err
	}
	admits := func(filter []string, value string) bool { return len(filter) == 0 || slices.Contains(filter, value) }
	filter := in.ResourceRequestStatusFilter
	page, next, err := wire.Page(slices.DeleteFunc(slices.Clone(s.made), func(q *request) bool {
		return !s.visible(r, q) || !admits(filter.Operations, q.operation) || !admits(filter.OperationStatuses, q.status)
	}), in.NextToken, size)
	events := make([]wire.Object, len(page))
	for i, q := range page {
		events[i] = s.progress(q)
	}
	return wire.Object{"ResourceRequestStatusSummaries": events}.With("NextToken", next), err
}
