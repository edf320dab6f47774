package cloudcontrol

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// maxWarnings bounds the warnings in status; totalWarnings counts them all.
const maxWarnings = 50

// generatedTemplate exists before it is finished, and announces no end.
type generatedTemplate struct{ *session }

func newGeneratedTemplate(s *session) driver.Session { return generatedTemplate{s} }

// Observe implements driver.Session.
func (g generatedTemplate) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	seen, err := g.session.Observe(ctx, want, object, check)
	if err != nil || g.found == nil {
		return seen, err
	}
	text, _ := g.found.model["Status"].(string)
	status := types.GeneratedTemplateStatus(text)
	if status != types.GeneratedTemplateStatusComplete && status != types.GeneratedTemplateStatusFailed {
		// It cannot be updated meanwhile, either.
		recheck := min(max(g.now().Sub(g.StateSince)/8, time.Second), 25*time.Second)
		seen.Change, seen.Unready = nil, resource.Block(resource.Creating, "AWS is generating it: %s", status).After(recheck)
		return seen, nil
	}
	if g.settled(seen) && status == types.GeneratedTemplateStatusComplete && seen.Status["lastUpdatedTime"] == g.LastStatus["lastUpdatedTime"] {
		g.keep(seen.Status, "warnings")
		return seen, nil
	}
	out, err := g.cloudFormation().DescribeGeneratedTemplate(ctx, &cloudformation.DescribeGeneratedTemplateInput{GeneratedTemplateName: &object.Identifier})
	if err != nil {
		return seen, err
	}
	if warnings := warningsOf(out.Resources); len(warnings) > 0 {
		seen.Status["warnings"] = warnings[:min(len(warnings), maxWarnings)]
	}
	if status == types.GeneratedTemplateStatusFailed {
		seen.Unready = resource.Block(resource.Error, "generation failed: %s; fix its resources in CloudFormation, or declare it under a new name", aws.ToString(out.StatusReason))
	}
	return seen, nil
}

func warningsOf(resources []types.ResourceDetail) (warnings []any) {
	for _, r := range resources {
		for _, warning := range r.Warnings {
			text := fmt.Sprintf("%s: %s", aws.ToString(r.LogicalResourceId), warning.Type)
			for _, property := range warning.Properties {
				text += " " + aws.ToString(property.PropertyPath)
			}
			warnings = append(warnings, text)
		}
	}
	return warnings
}

// Template implements driver.Generator.
func (g generatedTemplate) Template(ctx context.Context, object resource.Object) (string, error) {
	out, err := g.cloudFormation().GetGeneratedTemplate(ctx, &cloudformation.GetGeneratedTemplateInput{GeneratedTemplateName: &object.Identifier, Format: types.TemplateFormatYaml})
	if err != nil {
		return "", err
	}
	if out.Status != types.GeneratedTemplateStatusComplete {
		return "", resource.Block(resource.Creating, "the template is %s, not COMPLETE", out.Status)
	}
	return aws.ToString(out.TemplateBody), nil
}
