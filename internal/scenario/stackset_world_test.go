package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/sandbox"
	simulated "konverge/internal/sandbox/cloudformation"
)

func init() {
	maps.Copy(commands, map[string]command{
		"instances":     {"SET COUNT: print the set's instances, which must be so many", 2, script.instances},
		"operations":    {"SET [ACTION...]: the set's operations so far are these, drift detections aside", 1, script.operations},
		"setparameters": {"SET: print the set's parameters", 1, script.setParameters},
		"org":           {"join ACCOUNT UNIT, leave ACCOUNT, fail ACCOUNT [REASON], suspend [ACCOUNT...], drift [ACCOUNT/REGION], pace DURATION or delegate ACCOUNT", 1, script.org},
		"setconsole":    {"create SET FILE [DESCRIPTION], describe SET TEXT, parameter SET NAME VALUE, override SET ACCOUNT REGION NAME VALUE, or add|drop SET ACCOUNT REGION: by hand", 3, script.setConsole},
		"role":          {"ARN JSON: restrict a role by a sandbox.RoleRule", 2, func(s script, args []string) { s.SetRole(args[0], parse[sandbox.RoleRule](s, args[1])) }},
	})
}

// Instances lists a set's instances, over all pages.
func (w *World) Instances(set string) (all []types.StackInstanceSummary) {
	pages := cloudformation.NewListStackInstancesPaginator(w.CloudFormation(), &cloudformation.ListStackInstancesInput{StackSetName: &set})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		w.Must(err)
		all = append(all, page.Summaries...)
	}
	return all
}

// Operations lists the actions of a set's operations, oldest first, without its drift detections.
func (w *World) Operations(set string) (actions []string) {
	out, err := w.CloudFormation().ListStackSetOperations(ctx, &cloudformation.ListStackSetOperationsInput{StackSetName: &set})
	w.Must(err)
	for _, op := range slices.Backward(out.Summaries) {
		if op.Action != types.StackSetOperationActionDetectDrift {
			actions = append(actions, string(op.Action))
		}
	}
	return actions
}

func (s script) instances(args []string) {
	all := s.Instances(args[0])
	fmt.Fprint(s.ts.Stdout())
	for _, one := range all {
		out, err := s.CloudFormation().DescribeStackInstance(ctx, &cloudformation.DescribeStackInstanceInput{
			StackSetName: &args[0], StackInstanceAccount: one.Account, StackInstanceRegion: one.Region,
		})
		s.Must(err)
		line := fmt.Sprintf("%s/%s %s", *one.Account, *one.Region, one.Status)
		for _, p := range out.StackInstance.ParameterOverrides {
			line += " " + *p.ParameterKey + "=" + *p.ParameterValue
		}
		fmt.Fprintln(s.ts.Stdout(), line)
	}
	if fmt.Sprint(len(all)) != args[1] {
		s.T.Fatalf("%s has %d instances, not %s", args[0], len(all), args[1])
	}
}

func (s script) setParameters(args []string) {
	out, err := s.CloudFormation().DescribeStackSet(ctx, &cloudformation.DescribeStackSetInput{StackSetName: &args[0]})
	s.Must(err)
	for _, p := range out.StackSet.Parameters {
		fmt.Fprintln(s.ts.Stdout(), *p.ParameterKey+"="+*p.ParameterValue)
	}
}

func (s script) operations(args []string) {
	if got := s.Operations(args[0]); !slices.Equal(got, args[1:]) {
		s.T.Fatalf("the operations were %q, not %q", got, args[1:])
	}
}

func (s script) org(args []string) {
	s.EditOrganization(func(o *simulated.Organization) {
		switch args[0] {
		case "join":
			o.Accounts[args[1]] = args[2]
		case "leave":
			delete(o.Accounts, args[1])
		case "fail":
			o.Failing[args[1]] = strings.Join(args[2:], " ")
		case "suspend":
			o.Suspended = args[1:]
		case "drift":
			o.Drifted = args[1:]
		case "pace":
			o.StackTime = s.duration(args[1])
		case "delegate":
			o.Delegates = args[1:]
		default:
			s.T.Fatalf("the organization cannot %s", args[0])
		}
	})
}

func (s script) setConsole(args []string) {
	client, name := s.CloudFormation(), &args[1]
	var err error
	switch args[0] {
	case "create":
		in := &cloudformation.CreateStackSetInput{StackSetName: name, TemplateBody: new(s.ts.ReadFile(args[2]))}
		if len(args) > 3 {
			in.Description = &args[3]
		}
		_, err = client.CreateStackSet(ctx, in)
	case "describe":
		_, err = client.UpdateStackSet(ctx, &cloudformation.UpdateStackSetInput{StackSetName: name, UsePreviousTemplate: aws.Bool(true), Description: &args[2]})
	case "parameter":
		_, err = client.UpdateStackSet(ctx, &cloudformation.UpdateStackSetInput{
			StackSetName: name, UsePreviousTemplate: aws.Bool(true), Parameters: []types.Parameter{{ParameterKey: &args[2], ParameterValue: &args[3]}},
		})
	case "override":
		_, err = client.UpdateStackInstances(ctx, &cloudformation.UpdateStackInstancesInput{
			StackSetName: name, Accounts: args[2:3], Regions: args[3:4], ParameterOverrides: []types.Parameter{{ParameterKey: &args[4], ParameterValue: &args[5]}},
		})
	case "add":
		_, err = client.CreateStackInstances(ctx, &cloudformation.CreateStackInstancesInput{StackSetName: name, Accounts: args[2:3], Regions: args[3:]})
	case "drop":
		_, err = client.DeleteStackInstances(ctx, &cloudformation.DeleteStackInstancesInput{StackSetName: name, Accounts: args[2:3], Regions: args[3:], RetainStacks: aws.Bool(false)})
	default:
		s.T.Fatalf("the console cannot %s", args[0])
	}
	s.Must(err)
}
