// Package stackset drives CloudFormation StackSets and their instances.
//
// One read gives the whole change, which is one plan and one chain of calls:
//
//	[CreateStackSet or UpdateStackSet ▶] CreateStackInstances… ▶ UpdateStackInstances… ▶ DeleteStackInstances… [▶ DeleteStackSet]
package stackset

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

const (
	// TypeName is what a record claims a StackSet as.
	TypeName = "AWS::CloudFormation::StackSet"

	pageSize = 100
	notFound = "StackSetNotFoundException"
)

// Driver is the StackSet driver.
type Driver struct {
	templates *template.Store
	now       func() time.Time
	// ending is the read that ended a chain. The same step's Observe takes it, since a
	// large set could not be listed twice in the time that a step has.
	ending atomic.Pointer[reading]
}

// reading is a read that only the step which made it may use.
type reading struct {
	step driver.StepID
	live *liveSet
}

// New returns the driver.
func New(templates *template.Store, now func() time.Time) *Driver {
	return &Driver{templates: templates, now: now}
}

// Open starts a session.
func (d *Driver) Open(subject *driver.Subject) driver.Session {
	return &session{Driver: d, Subject: subject, client: cloudformation.NewFromConfig(subject.AWS)}
}

type session struct {
	*Driver
	*driver.Subject
	client *cloudformation.Client
	callAs types.CallAs
	// The rest is set by Bind. unsure marks a plan whose targets are known only after apply.
	pin     template.Pin
	ignored []schema.Path
	unsure  bool
	model   resource.Fields
	// declared are the parameters of the model's template, which is fetched once.
	declared         map[string]template.Parameter
	declarationsRead bool
}

// spec is a model. A nil field is not declared.
type spec struct {
	StackSetName                                          string
	Description, AdministrationRoleARN, ExecutionRoleName *string
	TemplateBody, TemplateURL                             string
	Parameters, Tags                                      map[string]string
	Capabilities                                          []types.Capability
	PermissionModel                                       types.PermissionModels
	CallAs                                                types.CallAs
	AutoDeployment                                        *types.AutoDeployment
	ManagedExecution                                      *types.ManagedExecution
	OperationPreferences                                  *types.StackSetOperationPreferences
	StackInstancesGroup                                   []group
}

type group struct {
	DeploymentTargets  types.DeploymentTargets
	Regions            []string
	ParameterOverrides map[string]string
}

// parse reads a model that Bind has accepted. Secrets stay placeholders.
func parse(model resource.Fields) spec {
	parsed, _ := resource.Decode[spec](resource.Encode(model))
	parsed.PermissionModel = cmp.Or(parsed.PermissionModel, types.PermissionModelsSelfManaged)
	return parsed
}

func (s *session) reveal(ctx context.Context, model resource.Fields) (spec, error) {
	model, err := secret.Reveal(ctx, s.Vault, model)
	return parse(model), err
}

func unknown(text string) bool { return strings.Contains(text, resource.Unknown) }

// Bind implements driver.Session.
func (s *session) Bind(ctx context.Context, fields resource.Fields) (driver.Desired, error) {
	declared := s.Manifest
	model, ignored, err := template.Bind(s.Subject, schema.KindStackSet, fields)
	if err != nil {
		return driver.Desired{}, err
	}
	for _, path := range secret.Paths(model) {
		if !slices.Contains([]string{"Parameters", "Tags", "Description", "TemplateURL"}, path[0]) && !slices.Contains(path, "ParameterOverrides") {
			return driver.Desired{}, declared.InvalidField("spec."+schema.FieldName(path[0]), "a secret can feed only parameters, their overrides, tags and the description")
		}
	}
	for field, value := range fields {
		s.unsure = s.unsure || strings.EqualFold(field, "StackInstancesGroup") && resource.AnyString(value, unknown)
	}
	if s.unsure {
		delete(model, "StackInstancesGroup")
	}
	wanted := parse(model)
	if _, bad := targetsOf(wanted); bad != nil {
		return driver.Desired{}, declared.InvalidField(bad.field, "%s", bad.message)
	}
	s.ignored, s.callAs, s.model, s.declarationsRead = ignored, wanted.CallAs, model, false
	want := driver.Desired{Model: model, Identifier: wanted.StackSetName, Names: []string{wanted.StackSetName}}
	s.pin, want.Source, err = s.templates.Locate(ctx, s.Subject, model)
	return want, err
}

// earlier are the specs that were last sent, the latest first.
func (s *session) earlier() (specs []spec) {
	if s.Attempted != nil {
		specs = append(specs, parse(s.Attempted))
	}
	if s.Applied != nil {
		specs = append(specs, parse(s.Applied.Model))
	}
	return specs
}

// Find implements driver.Session.
func (s *session) Find(ctx context.Context, query driver.Query) (driver.Found, error) {
	name := cmp.Or(query.Identifier, query.Desired.Identifier)
	if unknown(name) {
		return driver.Found{}, nil
	}
	if _, id, isARN := strings.Cut(name, ":stackset/"); isARN {
		name = id
	}
	live, err := s.describe(ctx, name)
	if err != nil || live == nil {
		return driver.Found{Absent: err == nil}, err
	}
	return driver.Found{Identifier: aws.ToString(live.StackSetId)}, nil
}

// describe reads a set by name or id. It is nil for one that is deleted or never was.
func (s *session) describe(ctx context.Context, name string) (*types.StackSet, error) {
	out, err := s.client.DescribeStackSet(ctx, &cloudformation.DescribeStackSetInput{StackSetName: &name, CallAs: s.callAs})
	switch {
	case awserr.Is(err, notFound):
		return nil, nil
	case err != nil:
		return nil, err
	case out.StackSet == nil:
		return nil, errors.New("the reply to DescribeStackSet holds no StackSet")
	case out.StackSet.Status == types.StackSetStatusDeleted:
		return nil, nil
	}
	out.StackSet.PermissionModel = cmp.Or(out.StackSet.PermissionModel, types.PermissionModelsSelfManaged)
	return out.StackSet, nil
}

// site is an account, or a unit, in a region.
type site struct{ target, region string }

func (at site) String() string { return at.target + "/" + at.region }

func (at site) compare(other site) int {
	return cmp.Or(cmp.Compare(at.target, other.target), cmp.Compare(at.region, other.region))
}

type instance struct {
	site
	unit, reason, lastOperation string
	status                      types.StackInstanceStatus
	detail                      types.StackInstanceDetailedStatus
	drifted                     bool
}

func (i instance) current() bool    { return i.status == types.StackInstanceStatusCurrent }
func (i instance) inoperable() bool { return i.status == types.StackInstanceStatusInoperable }

func (i instance) moving() bool {
	return !i.current() && (i.detail == types.StackInstanceDetailedStatusPending || i.detail == types.StackInstanceDetailedStatusRunning)
}

// liveSet is a set with all its instances, in order.
type liveSet struct {
	*types.StackSet
	instances []instance
}

// takeEnding gives up the read that ended a chain, if this step made it.
func (s *session) takeEnding() *liveSet {
	last := s.ending.Load()
	if last == nil || s.Step == 0 || last.step != s.Step {
		return nil
	}
	s.ending.CompareAndSwap(last, nil)
	return last.live
}

func (s *session) read(ctx context.Context, id string) (*liveSet, error) {
	if live := s.takeEnding(); live != nil && aws.ToString(live.StackSetId) == id {
		return live, nil
	}
	set, err := s.describe(ctx, id)
	if err != nil || set == nil {
		return nil, err
	}
	live := &liveSet{StackSet: set}
	pages := cloudformation.NewListStackInstancesPaginator(s.client, &cloudformation.ListStackInstancesInput{StackSetName: &id, CallAs: s.callAs, MaxResults: aws.Int32(pageSize)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, one := range page.Summaries {
			live.instances = append(live.instances, instance{
				site: site{aws.ToString(one.Account), aws.ToString(one.Region)}, unit: aws.ToString(one.OrganizationalUnitId),
				reason: aws.ToString(one.StatusReason), lastOperation: aws.ToString(one.LastOperationId), status: one.Status,
				detail:  cmp.Or(one.StackInstanceStatus, &types.StackInstanceComprehensiveStatus{}).DetailedStatus,
				drifted: one.DriftStatus == types.StackDriftStatusDrifted,
			})
		}
	}
	slices.SortFunc(live.instances, func(a, b instance) int { return a.compare(b.site) })
	return live, nil
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func sortedSites[V any](m map[site]V) []site { return slices.SortedFunc(maps.Keys(m), site.compare) }

func distinct(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func where(instances []instance, test func(instance) bool) []instance {
	return slices.DeleteFunc(slices.Clone(instances), func(one instance) bool { return !test(one) })
}
