package cloudformation

import (
	"cmp"
	"slices"
	"time"

	"konverge/internal/sandbox/wire"
)

// maxSetPage is the most that a StackSet listing gives at once.
const maxSetPage = 100

func setPage[T any](items []T, token string, size int) ([]T, string, error) {
	if size < 0 || size > maxSetPage {
		return nil, "", wire.Invalid("Value '%d' at 'maxResults' failed to satisfy constraint: Member must be between 1 and %d", size, maxSetPage)
	}
	return wire.Page(items, token, cmp.Or(size, pageSize))
}

type summaries[T any] struct {
	Summaries members[T]
	NextToken string `xml:",omitempty"`
}

func summarize[From, To any](items []From, token string, size int, show func(From) To) (out summaries[To], err error) {
	items, out.NextToken, err = setPage(items, token, size)
	for _, item := range items {
		out.Summaries.Members = append(out.Summaries.Members, show(item))
	}
	return out, err
}

func timeIfAny(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return wire.ISO(t)
}

type setSummary struct {
	StackSetName, Status, PermissionModel string
	ID                                    string `xml:"StackSetId"`
	Description                           string `xml:",omitempty"`
	DriftStatus, LastDriftCheckTimestamp  string `xml:",omitempty"`
	AutoDeployment                        *autoDeployment
	ManagedExecution                      managedExecution
}

func (set *stackSet) summary() setSummary {
	status := "ACTIVE"
	if set.deleted {
		status = "DELETED"
	}
	return setSummary{
		set.name, status, set.model, set.id, set.description,
		cmp.Or(set.drift.verdict, "NOT_CHECKED"), timeIfAny(set.drift.checked), set.auto, managedExecution{set.managed},
	}
}

type setDescription struct {
	setSummary
	StackSetARN, TemplateBody, AdministrationRoleARN, ExecutionRoleName string

	Parameters   []Parameter `xml:"Parameters>member"`
	Tags         []tag       `xml:"Tags>member"`
	Capabilities []string    `xml:"Capabilities>member"`
	Units        []string    `xml:"OrganizationalUnitIds>member"`
	Drift        struct {
		DriftStatus, DriftDetectionStatus, LastDriftCheckTimestamp string `xml:",omitempty"`
	} `xml:"StackSetDriftDetectionDetails"`
}

func (s *Service) describeStackSet(r *wire.Request, in *setInput) (out struct{ StackSet setDescription }, err error) {
	set, err := s.findSet(r, in.StackSetName, in.CallAs)
	if err != nil {
		return out, err
	}
	d := setDescription{
		setSummary: set.summary(), StackSetARN: set.arn(), TemplateBody: set.body, AdministrationRoleARN: set.adminRole, ExecutionRoleName: set.executionRole,
		Parameters: set.shownParameters(), Tags: set.shownTags(), Capabilities: set.capabilities, Units: sortedKeys(set.targets),
	}
	d.Drift.DriftDetectionStatus = set.drift.progress
	d.Drift.DriftStatus, d.Drift.LastDriftCheckTimestamp, d.DriftStatus, d.LastDriftCheckTimestamp = d.DriftStatus, d.LastDriftCheckTimestamp, "", ""
	out.StackSet = d
	return out, nil
}

type listSetsInput struct {
	CallAs, Status, NextToken string
	MaxResults                int
}

func (s *Service) listStackSets(r *wire.Request, in *listSetsInput) (summaries[setSummary], error) {
	_, sets, err := s.setsOf(r, in.CallAs)
	if err = cmp.Or(err, r.Allow("cloudformation:ListStackSets", "*")); err != nil {
		return summaries[setSummary]{}, err
	}
	sets = slices.DeleteFunc(sets, func(set *stackSet) bool { return in.Status != "" && set.summary().Status != in.Status })
	return summarize(sets, in.NextToken, in.MaxResults, (*stackSet).summary)
}

type instanceSummary struct {
	Account, Region, Status, DriftStatus  string
	SetID                                 string      `xml:"StackSetId"`
	StackID                               string      `xml:"StackId,omitempty"`
	Unit                                  string      `xml:"OrganizationalUnitId"`
	Detail                                string      `xml:"StackInstanceStatus>DetailedStatus"`
	LastOperation                         string      `xml:"LastOperationId"`
	StatusReason, LastDriftCheckTimestamp string      `xml:",omitempty"`
	Overrides                             []Parameter `xml:"ParameterOverrides>member"`
}

func (set *stackSet) show(one *instance) instanceSummary {
	return instanceSummary{
		one.account, one.region, one.status, one.drift, set.id, one.stackID, one.unit, one.detail, one.lastOperation, one.reason, timeIfAny(one.checked), nil,
	}
}

type instanceInput struct{ StackSetName, CallAs, StackInstanceAccount, StackInstanceRegion string }

func (s *Service) describeInstance(r *wire.Request, in *instanceInput) (out struct{ StackInstance instanceSummary }, err error) {
	set, err := s.findSet(r, in.StackSetName, in.CallAs)
	if err != nil {
		return out, err
	}
	at := site{in.StackInstanceAccount, in.StackInstanceRegion}
	one := set.instances[at]
	if one == nil {
		return out, noInstance(set, at)
	}
	out.StackInstance = set.show(one)
	out.StackInstance.Overrides = spec{template: set.template, parameters: one.overrides}.shownParameters()
	return out, nil
}

type setPageInput struct {
	StackSetName, CallAs, NextToken string
	MaxResults                      int
}

func (s *Service) listInstances(r *wire.Request, in *setPageInput) (summaries[instanceSummary], error) {
	set, err := s.findSet(r, in.StackSetName, in.CallAs)
	if err != nil {
		return summaries[instanceSummary]{}, err
	}
	return summarize(set.list(), in.NextToken, in.MaxResults, set.show)
}

type operationSummary struct {
	ID                                string `xml:"OperationId"`
	Action, Status, CreationTimestamp string
	EndTimestamp                      string `xml:",omitempty"`
	Failed                            int    `xml:"StatusDetails>FailedStackInstancesCount"`
}

func (op *setOperation) summary() operationSummary {
	return operationSummary{op.id, op.action, op.status, wire.ISO(op.created), timeIfAny(op.ended), op.failures}
}

func (s *Service) describeSetOperation(r *wire.Request, in *setOperationInput) (out struct{ StackSetOperation operationSummary }, err error) {
	_, op, err := s.findSetOperation(r, in)
	if err == nil {
		out.StackSetOperation = op.summary()
	}
	return out, err
}

func (s *Service) listSetOperations(r *wire.Request, in *setPageInput) (summaries[operationSummary], error) {
	set, err := s.findSet(r, in.StackSetName, in.CallAs)
	if err != nil {
		return summaries[operationSummary]{}, err
	}
	newestFirst := slices.Clone(set.operations)
	slices.Reverse(newestFirst)
	return summarize(newestFirst, in.NextToken, in.MaxResults, (*setOperation).summary)
}

type autoTarget struct {
	Unit    string   `xml:"OrganizationalUnitId"`
	Regions []string `xml:"Regions>member"`
}

func (s *Service) listAutoTargets(r *wire.Request, in *setPageInput) (summaries[autoTarget], error) {
	set, err := s.findSet(r, in.StackSetName, in.CallAs)
	if err != nil {
		return summaries[autoTarget]{}, err
	}
	return summarize(sortedKeys(set.targets), in.NextToken, in.MaxResults, func(unit string) autoTarget { return autoTarget{unit, set.targets[unit]} })
}
