package cloudformation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"konverge/internal/sandbox/wire"
)

// Stack is a stack as DescribeStacks shows it.
type Stack struct {
	ID                                                                     string `xml:"StackId"`
	StackName, StackStatus, CreationTime                                   string
	Description, StackStatusReason, LastUpdatedTime, DeletionTime, RoleARN string      `xml:",omitempty"`
	ChangeSetID                                                            string      `xml:"ChangeSetId,omitempty"`
	ParentID                                                               string      `xml:"ParentId,omitempty"`
	RootID                                                                 string      `xml:"RootId,omitempty"`
	Parameters                                                             []Parameter `xml:"Parameters>member"`
	Outputs                                                                []Output    `xml:"Outputs>member"`
	Tags                                                                   []tag       `xml:"Tags>member"`
	Capabilities                                                           []string    `xml:"Capabilities>member"`
	NotificationARNs                                                       []string    `xml:"NotificationARNs>member"`
	RollbackConfiguration                                                  *rollbackConfiguration
	EnableTerminationProtection                                            bool
	DriftInformation                                                       *driftInformation
}

// Parameter is a stack's parameter.
type Parameter struct {
	ParameterKey, ParameterValue string
	ResolvedValue                string `xml:",omitempty"`
}

// Output is a stack's output.
type Output struct {
	OutputKey, OutputValue  string
	Description, ExportName string `xml:",omitempty"`
}

type driftInformation struct {
	StackDriftStatus   string
	LastCheckTimestamp string `xml:",omitempty"`
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return wire.ISO(t)
}

func (st *stack) describe() Stack {
	out := Stack{
		ID: st.id, StackName: st.name, StackStatus: st.status, StackStatusReason: st.reason, RoleARN: st.role,
		CreationTime: stamp(st.created), LastUpdatedTime: stamp(st.updated), DeletionTime: stamp(st.removed),
		Parameters: st.shownParameters(), Outputs: st.outputs, Tags: st.shownTags(), Capabilities: st.capabilities,
		NotificationARNs: st.notifications, RollbackConfiguration: st.rollback, EnableTerminationProtection: st.protected,
		DriftInformation: &driftInformation{StackDriftStatus: "NOT_CHECKED"},
	}
	if st.template != nil {
		out.Description = st.template.Description
	}
	if st.executed != nil {
		out.ChangeSetID = st.executed.id
	}
	if st.parent != nil {
		out.ParentID, out.RootID = st.parent.id, st.root().id
	}
	if d := st.detected; d != nil {
		out.DriftInformation = &driftInformation{d.verdict(), stamp(d.started)}
	}
	return out
}

// all lists the caller's stacks that pass a test, newest first.
func (s *Service) all(r *wire.Request, test func(status string) bool) (list []Stack) {
	for _, st := range slices.Backward(s.stacks) {
		if s.visible(r, st) && test(st.status) {
			list = append(list, s.shownStack(st))
		}
	}
	if atHome(r) && test(s.Deployment.StackStatus) {
		list = append(list, s.Deployment)
	}
	return list
}

type pagedInput struct{ StackName, NextToken string }

type stackList struct {
	Stacks    members[Stack]
	NextToken string `xml:",omitempty"`
}

func (s *Service) describeStacks(r *wire.Request, in *pagedInput) (out stackList, err error) {
	switch {
	case s.isDeployment(r, in.StackName):
		out.Stacks.Members = []Stack{s.Deployment}
		return out, r.Allow("cloudformation:DescribeStacks", s.Deployment.ID)
	case in.StackName == "":
		out.Stacks.Members, out.NextToken, err = wire.Page(s.all(r, func(status string) bool { return status != deleted }), in.NextToken, pageSize)
		return out, cmp.Or(r.Allow("cloudformation:DescribeStacks", "*"), err)
	}
	st, err := s.find(r, in.StackName)
	if err == nil {
		out.Stacks.Members = []Stack{s.shownStack(st)}
	}
	return out, err
}

type listStacksInput struct {
	NextToken         string
	StackStatusFilter []string
}

type stackSummary struct {
	ID                                               string `xml:"StackId"`
	ParentID                                         string `xml:"ParentId,omitempty"`
	StackName, StackStatus, CreationTime             string
	StackStatusReason, LastUpdatedTime, DeletionTime string `xml:",omitempty"`
	DriftInformation                                 *driftInformation
}

type summaryList struct {
	StackSummaries members[stackSummary]
	NextToken      string `xml:",omitempty"`
}

func (s *Service) listStacks(r *wire.Request, in *listStacksInput) (out summaryList, err error) {
	page, next, err := wire.Page(s.all(r, func(status string) bool {
		return len(in.StackStatusFilter) == 0 || slices.Contains(in.StackStatusFilter, status)
	}), in.NextToken, pageSize)
	for _, st := range page {
		out.StackSummaries.Members = append(out.StackSummaries.Members, stackSummary{
			st.ID, st.ParentID, st.StackName, st.StackStatus, st.CreationTime, st.StackStatusReason, st.LastUpdatedTime, st.DeletionTime, st.DriftInformation,
		})
	}
	out.NextToken = next
	return out, cmp.Or(r.Allow("cloudformation:ListStacks", "*"), err)
}

type eventList struct {
	StackEvents members[event]
	NextToken   string `xml:",omitempty"`
}

func (s *Service) describeStackEvents(r *wire.Request, in *pagedInput) (out eventList, err error) {
	st, err := s.find(r, in.StackName)
	if err != nil {
		return out, err
	}
	events := slices.Clone(st.events)
	slices.Reverse(events)
	out.StackEvents.Members, out.NextToken, err = wire.Page(events, in.NextToken, pageSize)
	return out, err
}

type resourceSummary struct {
	LogicalID                                             string `xml:"LogicalResourceId"`
	PhysicalID                                            string `xml:"PhysicalResourceId,omitempty"`
	StackID                                               string `xml:"StackId,omitempty"`
	ResourceType, ResourceStatus                          string
	ResourceStatusReason, LastUpdatedTimestamp, Timestamp string `xml:",omitempty"`
}

func (m *member) summary() resourceSummary {
	return resourceSummary{LogicalID: m.logicalID, PhysicalID: m.physicalID, ResourceType: m.declared.Type, ResourceStatus: m.status, ResourceStatusReason: m.reason}
}

type resourceList struct {
	StackResourceSummaries, StackResources *members[resourceSummary]
	NextToken                              string `xml:",omitempty"`
}

func (s *Service) listStackResources(r *wire.Request, in *pagedInput) (resourceList, error) {
	if s.isDeployment(r, in.StackName) {
		// Its parts are not in the Cloud Control store either.
		return resourceList{}, r.Allow("cloudformation:ListStackResources", s.Deployment.ID)
	}
	st, err := s.find(r, in.StackName)
	if err != nil {
		return resourceList{}, err
	}
	ids, next, err := wire.Page(sortedKeys(st.resources), in.NextToken, pageSize)
	list := &members[resourceSummary]{}
	for _, id := range ids {
		summary := st.resources[id].summary()
		summary.LastUpdatedTimestamp = stamp(st.resources[id].changed)
		list.Members = append(list.Members, summary)
	}
	return resourceList{StackResourceSummaries: list, NextToken: next}, err
}

// containing finds the stack that has a physical resource. AWS does not say which it names if several do.
func (s *Service) containing(r *wire.Request, physicalID string) (*stack, error) {
	const action = "cloudformation:DescribeStackResources"
	for _, st := range s.stacks {
		for _, m := range st.resources {
			if m.physicalID == physicalID && s.visible(r, st) {
				return st, r.Allow(action, st.id)
			}
		}
	}
	return nil, cmp.Or[error](r.Allow(action, r.ARN("cloudformation", "stack/*")), wire.Invalid("Stack for %s does not exist", physicalID))
}

//nolint:revive // the fields are named as in the API
type describeResourcesInput struct{ StackName, PhysicalResourceId string }

func (s *Service) describeStackResources(r *wire.Request, in *describeResourcesInput) (resourceList, error) {
	const limit = 100
	var st *stack
	var err error
	switch {
	case in.PhysicalResourceId == "":
		st, err = s.find(r, in.StackName)
	case in.StackName == "":
		st, err = s.containing(r, in.PhysicalResourceId)
	default:
		err = wire.Invalid("StackName and PhysicalResourceId cannot both be specified")
	}
	if err != nil {
		return resourceList{}, err
	}
	list := &members[resourceSummary]{}
	for _, id := range sortedKeys(st.resources)[:min(limit, len(st.resources))] {
		summary := st.resources[id].summary()
		summary.StackID, summary.Timestamp = st.id, stamp(st.resources[id].changed)
		list.Members = append(list.Members, summary)
	}
	return resourceList{StackResources: list}, nil
}

type templateOutput struct{ TemplateBody string }

func (s *Service) getTemplate(r *wire.Request, in *struct{ StackName, ChangeSetName, TemplateStage string }) (templateOutput, error) {
	if in.ChangeSetName != "" {
		cs, err := s.findChangeSet(r, in.StackName, in.ChangeSetName)
		if err != nil {
			return templateOutput{}, err
		}
		return templateOutput{s.shownText(cs.body)}, nil
	}
	st, err := s.find(r, in.StackName)
	if err != nil {
		return templateOutput{}, err
	}
	return templateOutput{s.shownText(st.body)}, nil
}

type parameterDeclaration struct {
	ParameterKey, ParameterType string
	DefaultValue                *string
	NoEcho                      bool
}

type templateSummary struct {
	Description   string `xml:",omitempty"`
	Version       string
	Parameters    members[parameterDeclaration]
	Capabilities  []string `xml:"Capabilities>member"`
	ResourceTypes []string `xml:"ResourceTypes>member"`
}

func (s *Service) getTemplateSummary(r *wire.Request, in *struct{ StackName, TemplateBody, TemplateURL string }) (out templateSummary, err error) {
	st := &stack{}
	if in.StackName != "" {
		st, err = s.find(r, in.StackName)
	} else if err = r.Allow("cloudformation:GetTemplateSummary", "*"); err == nil {
		_, st.template, err = s.readTemplate(r, in.TemplateBody, in.TemplateURL)
	}
	if err != nil {
		return out, err
	}
	t := st.template
	if t == nil {
		return out, wire.Invalid("GetTemplateSummary cannot be called on %s stacks.", reviewing)
	}
	out.Description, out.Version = t.Description, "2010-09-09"
	for _, name := range sortedKeys(t.Parameters) {
		p := t.Parameters[name]
		out.Parameters.Members = append(out.Parameters.Members, parameterDeclaration{name, p.Type, (*string)(p.Default), strings.EqualFold(string(p.NoEcho), "true")})
	}
	if needed := neededCapability(t); needed != "" {
		out.Capabilities = []string{needed}
	}
	for _, id := range sortedKeys(t.Resources) {
		out.ResourceTypes = append(out.ResourceTypes, t.Resources[id].Type)
	}
	return out, nil
}
