package scenario

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"konverge/internal/api"
	"konverge/internal/bucket"
	"konverge/internal/resource"
)

func init() {
	maps.Copy(commands, map[string]command{
		"stacks":   {"COUNT: print each of the stacks in AWS, which must be so many, with its change sets", 1, script.stacks},
		"template": {"STACK FILE: the stack's template is the file, byte for byte", 2, script.template},
		"console":  {"create|update|propose STACK FILE [KEY=VALUE...], or discard|delete|protect|unprotect STACK: by hand", 2, script.console},
		"ask":      {"approve NAME, or plan FILE...: print the reply to a request about a stack", 2, script.ask},
		"put":      {"FILE BUCKET KEY: write to a bucket of the user's own", 3, script.put},
		"pad":      {"FILE BYTES: add a comment of that length", 2, script.pad},
	})
}

// Ask sends a request as the CLI does, and waits for its reply.
func (w *World) Ask(asked api.Request) []byte {
	asked.Version, asked.Namespace, asked.Caller, asked.ExpiresAfterSeconds = api.Version, "_all", "tester", 600
	asked.ID = fmt.Sprintf("request-%d", len(w.Calls()))
	_, err := w.StateBucket.Put(ctx, asked.Key(), resource.Encode(asked), nil)
	w.Must(err)
	for delay := time.Duration(0); delay < 2*time.Minute; delay = delay*2 + 100*time.Millisecond {
		w.Advance(delay)
		if reply, err := w.StateBucket.Get(ctx, asked.ReplyKey(), "", api.MaxSize); err == nil {
			return reply.Data
		}
	}
	w.T.Fatalf("%s has no reply", asked.Key())
	return nil
}

// stackItem names a stack as it stands, with the approval that it waits for.
func (w *World) stackItem(name string) []api.Item {
	r := w.Record("CloudFormationStack/" + name)
	item := api.Item{Key: r.Key, Generation: r.Generation}
	if r.Approval != nil {
		item.Digest = r.Approval.Digest
	}
	return []api.Item{item}
}

func (s script) ask(args []string) {
	asked := api.Request{Verb: api.Verb(args[0])}
	if asked.Verb == api.Plan {
		for _, name := range args[1:] {
			asked.Files = append(asked.Files, api.File{Key: name, Data: []byte(s.ts.ReadFile(name))})
		}
	} else {
		asked.Items = s.stackItem(args[1])
	}
	fmt.Fprintf(s.ts.Stdout(), "%s\n", resource.Encode(parse[resource.Fields](s, string(s.Ask(asked)))))
}

func (s script) put(args []string) {
	_, _ = s3.NewFromConfig(s.AWS()).CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &args[1]}) // It may be there.
	_, err := bucket.New(s.AWS(), args[1]).Put(ctx, args[2], []byte(s.ts.ReadFile(args[0])), nil)
	s.Must(err)
}

func (s script) pad(args []string) {
	text := s.ts.ReadFile(args[0]) + "# " + strings.Repeat("x", parse[int](s, args[1])) + "\n"
	s.Must(os.WriteFile(s.ts.MkAbs(args[0]), []byte(text), 0o644))
}

// CloudFormation is an administrator's client.
func (w *World) CloudFormation() *cloudformation.Client { return cloudformation.NewFromConfig(w.AWS()) }

// Stacks has a line for each stack but the deployment's own, in order.
func (w *World) Stacks() []string {
	out, err := w.CloudFormation().DescribeStacks(ctx, &cloudformation.DescribeStacksInput{})
	w.Must(err)
	var lines []string
	for _, stack := range out.Stacks {
		if *stack.StackName == "konverge" {
			continue
		}
		parameters, tags := map[string]string{}, map[string]string{}
		for _, p := range stack.Parameters {
			parameters[*p.ParameterKey] = *p.ParameterValue
		}
		for _, tag := range stack.Tags {
			tags[*tag.Key] = *tag.Value
		}
		policy, err := w.CloudFormation().GetStackPolicy(ctx, &cloudformation.GetStackPolicyInput{StackName: stack.StackId})
		w.Must(err)
		lines = append(lines, fmt.Sprintf("%s %s changesets=%d parameters=%s tags=%s protected=%t topics=%v policy=%s",
			*stack.StackName, stack.StackStatus, len(w.changeSets(*stack.StackId)), resource.Encode(parameters), resource.Encode(tags),
			aws.ToBool(stack.EnableTerminationProtection), stack.NotificationARNs, aws.ToString(policy.StackPolicyBody)))
	}
	slices.Sort(lines)
	return lines
}

func (w *World) changeSets(stack string) []types.ChangeSetSummary {
	out, err := w.CloudFormation().ListChangeSets(ctx, &cloudformation.ListChangeSetsInput{StackName: &stack})
	w.Must(err)
	return out.Summaries
}

func (s script) stacks(args []string) {
	lines := s.Stacks()
	fmt.Fprint(s.ts.Stdout(), strings.Join(append(lines, ""), "\n"))
	if fmt.Sprint(len(lines)) != args[0] {
		s.T.Fatalf("AWS has %d stacks, not %s", len(lines), args[0])
	}
}

func (s script) template(args []string) {
	out, err := s.CloudFormation().GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: &args[0]})
	s.Must(err)
	if *out.TemplateBody != s.ts.ReadFile(args[1]) {
		s.T.Fatalf("the template of %s is\n%s", args[0], *out.TemplateBody)
	}
}

func (s script) console(args []string) {
	client, name := s.CloudFormation(), &args[1]
	var body *string
	var parameters []types.Parameter
	var tags []types.Tag
	if len(args) > 2 {
		body = new(s.ts.ReadFile(args[2]))
		for _, pair := range args[3:] {
			key, value, _ := strings.Cut(pair, "=")
			if tag, ok := strings.CutPrefix(key, "tag:"); ok {
				tags = append(tags, types.Tag{Key: &tag, Value: &value})
			} else {
				parameters = append(parameters, types.Parameter{ParameterKey: &key, ParameterValue: &value})
			}
		}
	}
	var err error
	switch args[0] {
	case "create":
		_, err = client.CreateStack(ctx, &cloudformation.CreateStackInput{StackName: name, TemplateBody: body, Parameters: parameters, Tags: tags})
	case "update":
		_, err = client.UpdateStack(ctx, &cloudformation.UpdateStackInput{StackName: name, TemplateBody: body, Parameters: parameters, Tags: tags})
	case "propose":
		_, err = client.CreateChangeSet(ctx, &cloudformation.CreateChangeSetInput{
			StackName: name, TemplateBody: body, Parameters: parameters, ChangeSetName: new("by-hand"), ChangeSetType: types.ChangeSetTypeCreate,
		})
	case "discard":
		_, err = client.DeleteChangeSet(ctx, &cloudformation.DeleteChangeSetInput{ChangeSetName: s.changeSets(*name)[0].ChangeSetId})
	case "delete":
		_, err = client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: name})
	case "protect", "unprotect":
		_, err = client.UpdateTerminationProtection(ctx, &cloudformation.UpdateTerminationProtectionInput{StackName: name, EnableTerminationProtection: new(args[0] == "protect")})
	default:
		s.T.Fatalf("the console cannot %s", args[0])
	}
	s.Must(err)
}
