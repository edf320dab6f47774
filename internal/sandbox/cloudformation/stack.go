package cloudformation

import (
	"cmp"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"
	"time"

	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/eventbridge"
	"konverge/internal/sandbox/template"
	"konverge/internal/sandbox/wire"
)

const (
	stackType = "AWS::CloudFormation::Stack"

	reviewing      = "REVIEW_IN_PROGRESS"
	deleted        = "DELETE_COMPLETE"
	deleteFailed   = "DELETE_FAILED"
	rollbackFailed = "UPDATE_ROLLBACK_FAILED"

	maxStacks   = 2000
	deletedKept = 90 * 24 * time.Hour
)

type stack struct {
	location
	spec
	id, status, reason        string
	created, updated, removed time.Time
	parent                    *stack
	protected                 bool
	policy                    string

	resources map[string]*member
	outputs   []Output
	// importedNames are the exports that it uses, and importing those that it will once its deployment succeeds.
	importedNames, importing map[string]bool
	// journal is what the operation under way has done, and previous what a rollback returns to.
	// previous is nil until the stack has been stable once.
	journal  []step
	previous *spec

	changeSets []*changeSet
	executed   *changeSet
	events     []event // oldest first
	tokens     map[string][sha256.Size]byte
	// detecting is under way, and detected is the last to have finished.
	detecting, detected *detection
}

// member is a resource of a stack.
type member struct {
	logicalID, physicalID string
	declared              template.Resource
	// properties are evaluated, and have the stack's tags.
	properties     cloudcontrol.Model
	status, reason string
	changed        time.Time
	nested         *stack
}

func (st *stack) root() *stack {
	if st.parent == nil {
		return st
	}
	return st.parent.root()
}

func (st *stack) in(statuses ...string) bool { return slices.Contains(statuses, st.status) }

func (st *stack) busy() bool {
	return st.status != reviewing && strings.HasSuffix(st.status, "_IN_PROGRESS")
}

func (st *stack) halted() bool { return st.in("CREATE_FAILED", "UPDATE_FAILED") }

func (s *Service) checkUpdatable(st *stack) error {
	if s.FailedImportsUpdate && st.in("IMPORT_ROLLBACK_FAILED") {
		return nil
	}
	if st.halted() || st.in("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", "IMPORT_COMPLETE", "IMPORT_ROLLBACK_COMPLETE") {
		return nil
	}
	return wire.Invalid("Stack:%s is in %s state and can not be updated.", st.id, st.status)
}

func (st *stack) target(typeName string) cloudcontrol.Target {
	return cloudcontrol.Target{Account: st.account, Region: st.region, TypeName: typeName}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// draft is a stack that no call can find yet.
func (s *Service) draft(at location) *stack {
	return &stack{
		location: at, id: "arn:aws:cloudformation:" + at.region + ":" + at.account + ":stack/" + at.name + "/" + s.World.UUID(),
		created: s.World.Now(), resources: map[string]*member{}, tokens: map[string][sha256.Size]byte{},
	}
}

func (s *Service) register(st *stack) {
	s.stacks, s.byID[st.id], s.byName[st.location] = append(s.stacks, st), st, st
}

// newStack checks that a request may make a stack of this name.
func (s *Service) newStack(r *wire.Request, name string) (*stack, error) {
	at := location{r.Account, r.Region, name}
	count := 0
	for other := range s.byName {
		if other.account == at.account && other.region == at.region {
			count++
		}
	}
	switch {
	case !namePattern.MatchString(name):
		return nil, mismatch("stackName", name, namePattern)
	case s.byName[at] != nil:
		return nil, wire.Errorf("AlreadyExistsException", "Stack [%s] already exists", name)
	case count >= maxStacks:
		return nil, wire.Errorf("LimitExceededException", "Limit on the number of stacks has been exceeded")
	}
	return s.draft(at), nil
}

// lookup authorizes a request on a stack, and finds it by name or id. It may return nil.
func (s *Service) lookup(r *wire.Request, name string) (*stack, error) {
	action := "cloudformation:" + r.Operation
	if name == "" {
		return nil, wire.Invalid("1 validation error detected: Value null at 'stackName' failed to satisfy constraint: Member must not be null")
	}
	if s.isDeployment(r, name) {
		return nil, cmp.Or[error](r.Allow(action, s.Deployment.ID), wire.NotModelled("%s on the deployment's own stack", r.Operation))
	}
	st := cmp.Or(s.byID[name], s.byName[location{r.Account, r.Region, name}])
	if st == nil || !s.visible(r, st) {
		return nil, r.Allow(action, r.ARN("cloudformation", "stack/"+name+"/*"))
	}
	return st, r.Allow(action, st.id)
}

func (s *Service) visible(r *wire.Request, st *stack) bool {
	return st.account == r.Account && st.region == r.Region && (st.status != deleted || s.World.Now().Sub(st.removed) < deletedKept)
}

// find is lookup for a stack that must exist.
func (s *Service) find(r *wire.Request, name string) (*stack, error) {
	st, err := s.lookup(r, name)
	if err == nil && st == nil {
		err = wire.Invalid("Stack with id %s does not exist", name)
	}
	return st, err
}

type event struct {
	EventID                      string `xml:"EventId"`
	StackID                      string `xml:"StackId"`
	LogicalID                    string `xml:"LogicalResourceId"`
	PhysicalID                   string `xml:"PhysicalResourceId"`
	StackName, Timestamp         string
	ResourceType, ResourceStatus string
	ResourceStatusReason         string `xml:",omitempty"`
	ClientRequestToken           string `xml:",omitempty"`

	HookType, HookStatus, HookStatusReason, HookFailureMode string `xml:",omitempty"`
}

// setStatus moves a stack to a status, and announces it.
func (o *operation) setStatus(st *stack, status, reason string) {
	st.status, st.reason = status, reason
	if status == deleted {
		st.removed = o.World.Now()
		delete(o.byName, st.location)
		o.dropChangeSets(st, nil)
	}
	o.log(st, event{LogicalID: st.name, PhysicalID: st.id, ResourceType: stackType, ResourceStatus: status, ResourceStatusReason: reason})
	o.emit(st, "CloudFormation Stack Status Change", wire.Object{
		"client-request-token": o.token, "status-details": wire.Object{"status": status, "status-reason": reason},
	})
}

// mark moves a resource to a status, and announces it.
func (o *operation) mark(st *stack, m *member, status, reason string) {
	m.status, m.reason, m.changed = status, reason, o.World.Now()
	o.log(st, event{LogicalID: m.logicalID, PhysicalID: m.physicalID, ResourceType: m.declared.Type, ResourceStatus: status, ResourceStatusReason: reason})
	o.emit(st, "CloudFormation Resource Status Change", wire.Object{
		"logical-resource-id": m.logicalID, "physical-resource-id": m.physicalID, "resource-type": m.declared.Type,
		"client-request-token": o.token, "status-details": wire.Object{"status": status, "status-reason": reason},
	})
}

func (o *operation) log(st *stack, e event) {
	e.EventID, e.StackID, e.StackName, e.Timestamp, e.ClientRequestToken = o.World.UUID(), st.id, st.name, wire.ISO(o.World.Now()), o.token
	st.events = append(st.events, e)
}

func (s *Service) emit(st *stack, detailType string, detail wire.Object) {
	detail["stack-id"] = st.id
	s.Bus.Emit(eventbridge.Event{
		Source: "aws.cloudformation", DetailType: detailType, Account: st.account, Region: st.region,
		Resources: []string{st.id}, Detail: wire.Marshal(detail),
	})
}
