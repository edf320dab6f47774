package cloudformation

import (
	"encoding/json"
	"net/http"

	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/wire"
)

const generatedType = "AWS::CloudFormation::GeneratedTemplate"

// generatedTemplate is finished one latency after its handler. The type has no
// property that adds resources, so the template is empty unless a test scripts warnings.
func (s *Service) generatedTemplate(store *cloudcontrol.Store, before, r *cloudcontrol.Resource) error {
	if r == nil {
		return nil
	}
	p, zero := r.Properties, json.Number("0")
	p["Status"], p["TotalWarnings"], p["LastUpdatedTime"] = "UPDATE_IN_PROGRESS", zero, wire.ISO(s.World.Now())
	p["Progress"] = cloudcontrol.Model{"ResourcesFailed": zero, "ResourcesPending": zero, "ResourcesProcessing": zero, "ResourcesSucceeded": zero}
	if before == nil {
		p["Status"], p["GeneratedTemplateId"] = "CREATE_IN_PROGRESS", store.Caller(r.Target, "").ARN("cloudformation", "generatedtemplate/"+s.World.UUID())
	}
	id := property(r, "GeneratedTemplateId")
	s.World.After(s.Latency, func() { store.Amend(r.Target, id, func(m cloudcontrol.Model) { m["Status"] = "COMPLETE" }) })
	return nil
}

type generatedInput struct{ GeneratedTemplateName, Format string }

func (s *Service) findGenerated(r *wire.Request, name string) (*cloudcontrol.Resource, error) {
	if err := r.Allow("cloudformation:"+r.Operation, "*"); err != nil {
		return nil, err
	}
	for _, found := range s.Resources.List(cloudcontrol.Target{Account: r.Account, Region: r.Region, TypeName: generatedType}) {
		if found.Identifier == name || property(&found, "GeneratedTemplateName") == name {
			return &found, nil
		}
	}
	return nil, wire.StatusErrorf(http.StatusNotFound, "GeneratedTemplateNotFound", "Generated template %s was not found", name)
}

type generatedResource struct {
	LogicalID string                         `xml:"LogicalResourceId"`
	Warnings  members[struct{ Type string }] `xml:"Warnings"`
}

type generatedDescription struct {
	Status       string
	StatusReason string `xml:",omitempty"`
	Resources    members[generatedResource]
}

// describeGenerated has a warning for each that TotalWarnings counts.
func (s *Service) describeGenerated(r *wire.Request, in *generatedInput) (out generatedDescription, err error) {
	found, err := s.findGenerated(r, in.GeneratedTemplateName)
	if err != nil {
		return out, err
	}
	if out.Status = property(found, "Status"); out.Status == "FAILED" {
		out.StatusReason = "One or more resources could not be read"
	}
	count, _ := found.Properties["TotalWarnings"].(json.Number)
	warnings, _ := count.Int64()
	for range warnings {
		out.Resources.Members = append(out.Resources.Members, generatedResource{"Resource", members[struct{ Type string }]{[]struct{ Type string }{{"UNSUPPORTED_PROPERTIES"}}}})
	}
	return out, nil
}

func (s *Service) getGenerated(r *wire.Request, in *generatedInput) (out struct{ Status, TemplateBody string }, err error) {
	found, err := s.findGenerated(r, in.GeneratedTemplateName)
	if err != nil {
		return out, err
	}
	out.Status, out.TemplateBody = property(found, "Status"), `{"Metadata": {"AWSToolsMetrics": {"IaC_Generator": "`+found.Identifier+`"}}, "Resources": {}}`
	if in.Format == "YAML" {
		out.TemplateBody = "Metadata:\n  AWSToolsMetrics:\n    IaC_Generator: \"" + found.Identifier + "\"\nResources: {}\n"
	}
	return out, nil
}
