package cloudformation

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"konverge/internal/sandbox/s3"
	"konverge/internal/sandbox/template"
	"konverge/internal/sandbox/wire"
)

const (
	maxBody           = 51200
	maxObject         = 1 << 20
	maxResources      = 500
	maxParameters     = 200
	maxParameterValue = 4096
	maxOutputs        = 200
	maxTags           = 50
	maxNesting        = 10

	noEchoMask = "****"
)

// spec is all that a stack is deployed from.
type spec struct {
	body                        string
	template                    *template.Template
	parameters, tags            map[string]string
	capabilities, notifications []string
	role                        string
	rollback                    *rollbackConfiguration
	// resolved are the values that a stack's SSM-typed parameters name.
	resolved map[string]string
}

type rollbackConfiguration struct {
	MonitoringTimeInMinutes int                          `xml:",omitempty"`
	RollbackTriggers        []struct{ Arn, Type string } `xml:"RollbackTriggers>member"`
}

type tag struct{ Key, Value string }

// specInput is the members that CreateStack, UpdateStack and CreateChangeSet share.
type specInput struct {
	StackName, TemplateBody, TemplateURL, RoleARN string
	UsePreviousTemplate                           bool
	Parameters                                    []struct {
		ParameterKey     string
		ParameterValue   *string
		UsePreviousValue bool
	}
	Capabilities, NotificationARNs []string
	Tags                           []tag
	RollbackConfiguration          *rollbackConfiguration
}

// withSpec serves an operation whose input is a specInput and the members of In.
func withSpec[In, Out any](op func(*wire.Request, *specInput, *In) (Out, error)) wire.Handler {
	shared := []string{
		"StackName", "TemplateBody", "TemplateURL", "RoleARN", "UsePreviousTemplate", "Parameters",
		"Capabilities", "NotificationARNs", "Tags", "RollbackConfiguration",
	}
	part := func(r *wire.Request, ofSpec bool) *wire.Request {
		form, half := wire.Form(r), *r
		maps.DeleteFunc(form, func(key string, _ []string) bool {
			name, _, _ := strings.Cut(key, ".")
			return slices.Contains(shared, name) != ofSpec
		})
		half.Body = []byte(form.Encode())
		return &half
	}
	return func(r *wire.Request) (any, error) {
		return wire.QueryOp(func(_ *wire.Request, given *specInput) (any, error) {
			return wire.QueryOp(func(_ *wire.Request, in *In) (Out, error) { return op(r, given, in) })(part(r, false))
		})(part(r, true))
	}
}

// readSpec checks a request's template and values. What it omits comes from the stack's last spec.
func (s *Service) readSpec(r *wire.Request, in *specInput, last spec) (next spec, err error) {
	next = last
	switch {
	case !in.UsePreviousTemplate:
		next.body, next.template, err = s.readTemplate(r, in.TemplateBody, in.TemplateURL)
	case last.template == nil || in.TemplateBody != "" || in.TemplateURL != "":
		err = wire.Invalid("UsePreviousTemplate needs an existing stack, and no TemplateBody or TemplateURL")
	}
	if err != nil {
		return next, err
	}
	given := map[string]string{}
	for _, p := range in.Parameters {
		value, known := last.parameters[p.ParameterKey]
		switch {
		case p.UsePreviousValue && p.ParameterValue != nil && *p.ParameterValue != "":
			return next, wire.Invalid("Invalid input for parameter key %s. Cannot specify usePreviousValue as true and non empty value for a parameter", p.ParameterKey)
		case p.UsePreviousValue && !known:
			return next, wire.Invalid("Invalid input for parameter key %s. Cannot specify usePreviousValue as true for a parameter key not in the previous template", p.ParameterKey)
		case !p.UsePreviousValue && p.ParameterValue == nil:
			return next, wire.Invalid("Invalid input for parameter key %s. Need to specify either usePreviousValue as true or a value for the parameter", p.ParameterKey)
		case !p.UsePreviousValue:
			value = *p.ParameterValue
		}
		given[p.ParameterKey] = value
	}
	if next.parameters, err = bind(next.template, given); err != nil {
		return next, err
	}
	if in.Tags != nil {
		if next.tags, err = readTags(in.Tags); err != nil {
			return next, err
		}
	}
	if in.NotificationARNs != nil {
		next.notifications = in.NotificationARNs
	}
	next.capabilities, next.role, next.rollback = in.Capabilities, cmp.Or(in.RoleARN, last.role), cmp.Or(in.RollbackConfiguration, last.rollback)
	if in.RoleARN != "" {
		err = r.Allow("iam:PassRole", in.RoleARN)
	}
	return next, cmp.Or(err, next.checkCapabilities())
}

// readStackSpec is readSpec for a stack. A StackSet's SSM-typed parameters are resolved in each of its accounts instead.
func (s *Service) readStackSpec(r *wire.Request, in *specInput, last spec) (spec, error) {
	next, err := s.readSpec(r, in, last)
	if err == nil {
		err = s.resolve(r, &next)
	}
	return next, err
}

func readTags(list []tag) (map[string]string, error) {
	tags := map[string]string{}
	for _, t := range list {
		if t.Key == "" || len([]rune(t.Key)) > 128 || t.Value == "" || len([]rune(t.Value)) > 256 || strings.HasPrefix(t.Key, "aws:") {
			return nil, wire.Invalid("Tag [%s] needs a key of 1 to 128 characters without the prefix aws:, and a value of 1 to 256", t.Key)
		}
		tags[t.Key] = t.Value
	}
	if len(tags) > maxTags {
		return nil, wire.Invalid("Value at 'tags' failed to satisfy constraint: Member must have length less than or equal to %d", maxTags)
	}
	return tags, nil
}

func bind(t *template.Template, given map[string]string) (map[string]string, error) {
	var undeclared, missing []string
	for _, name := range sortedKeys(given) {
		if _, ok := t.Parameters[name]; !ok {
			undeclared = append(undeclared, name)
		}
		if len(given[name]) > maxParameterValue {
			return nil, wire.Invalid("Template format error: Parameter '%s' value length is greater than %d", name, maxParameterValue)
		}
	}
	// A value that is not yet known can break no constraint.
	lenient := &template.Template{Parameters: maps.Clone(t.Parameters)}
	for _, name := range sortedKeys(t.Parameters) {
		value, ok := given[name]
		if !ok && t.Parameters[name].Default == nil {
			missing = append(missing, name)
		}
		if value == knownAfterApply {
			lenient.Parameters[name] = template.Parameter{}
		}
	}
	if undeclared != nil {
		return nil, wire.Invalid("Parameters: [%s] do not exist in the template", strings.Join(undeclared, ", "))
	}
	if missing != nil {
		return nil, wire.Invalid("Parameters: [%s] must have values", strings.Join(missing, ", "))
	}
	values, err := lenient.Bind(given)
	if err != nil {
		return nil, wire.Invalid("%v", err)
	}
	return values, nil
}

// readTemplate reads a body, or a URL as the caller.
func (s *Service) readTemplate(r *wire.Request, body, address string) (string, *template.Template, error) {
	switch {
	case (body == "") == (address == ""):
		return "", nil, wire.Invalid("Exactly one of TemplateBody or TemplateUrl must be specified.")
	case len(body) > maxBody:
		return "", nil, wire.Invalid("1 validation error detected: Value at 'templateBody' failed to satisfy constraint: Member must have length less than or equal to %d", maxBody)
	case address != "":
		u, err := url.Parse(address)
		if err != nil || u.Scheme != "https" && u.Scheme != "http" {
			return "", nil, wire.Invalid("TemplateURL must be a supported URL.")
		}
		bucket, key := s3.Locate(u.Host, u.Path)
		data, err := s.Objects.Read(r, bucket, key, u.Query().Get("versionId"))
		if err != nil {
			return "", nil, wire.Invalid("S3 error: %s", wire.AsError(err).Message)
		}
		if body = string(data); len(body) > maxObject {
			return "", nil, wire.Invalid("Template may not exceed %d bytes in size.", maxObject)
		}
	}
	t, err := template.Parse([]byte(body))
	if err != nil {
		return "", nil, wire.Invalid("Template format error: %v", err)
	}
	return body, t, s.checkTemplate(t)
}

func (s *Service) checkTemplate(t *template.Template) error {
	switch {
	case t.Transform != nil:
		return wire.NotModelled("a template's Transform")
	case len(t.Resources) > maxResources:
		return wire.Invalid("Template format error: Number of resources, %d, is greater than maximum allowed, %d", len(t.Resources), maxResources)
	case len(t.Parameters) > maxParameters:
		return wire.Invalid("Template format error: Parameter count %d is greater than max allowed %d", len(t.Parameters), maxParameters)
	case len(t.Outputs) > maxOutputs:
		return wire.Invalid("Template format error: Outputs count %d is greater than max allowed %d", len(t.Outputs), maxOutputs)
	}
	for _, id := range sortedKeys(t.Resources) {
		name := t.Resources[id].Type
		if _, known := s.Schemas.Raw(name); !known && !builtIn(name) {
			return wire.Invalid("Template format error: Unrecognized resource types: [%s]", name)
		}
	}
	_, err := order(t)
	return err
}

// neededCapability is what a template's IAM resources ask for, or "".
func neededCapability(t *template.Template) (needed string) {
	names := map[string]string{
		"AWS::IAM::Role": "RoleName", "AWS::IAM::User": "UserName", "AWS::IAM::Group": "GroupName",
		"AWS::IAM::ManagedPolicy": "ManagedPolicyName", "AWS::IAM::InstanceProfile": "InstanceProfileName",
		"AWS::IAM::Policy": "", "AWS::IAM::AccessKey": "", "AWS::IAM::UserToGroupAddition": "",
	}
	for _, declared := range t.Resources {
		name, isIAM := names[declared.Type]
		if isIAM && declared.Properties[name] != nil {
			return "CAPABILITY_NAMED_IAM"
		}
		if isIAM {
			needed = "CAPABILITY_IAM"
		}
	}
	return needed
}

func (p spec) checkCapabilities() error {
	needed := neededCapability(p.template)
	if needed == "" || slices.Contains(p.capabilities, needed) || slices.Contains(p.capabilities, "CAPABILITY_NAMED_IAM") {
		return nil
	}
	return wire.Errorf("InsufficientCapabilitiesException", "Requires capabilities : [%s]", needed)
}

// nestedSpec is the spec that a nested stack's properties give.
func (s *Service) nestedSpec(r *wire.Request, parent *stack, outer spec, properties map[string]any) (inner spec, err error) {
	depth := 0
	for st := parent; st != nil; st = st.parent {
		depth++
	}
	if depth > maxNesting {
		return inner, wire.NotModelled("stacks nested more than %d deep", maxNesting)
	}
	inner = outer
	if inner.body, inner.template, err = s.readTemplate(r, "", text(properties["TemplateURL"])); err != nil {
		return inner, err
	}
	given := map[string]string{}
	values, _ := properties["Parameters"].(map[string]any)
	for name, value := range values {
		given[name] = text(value)
	}
	if inner.parameters, err = bind(inner.template, given); err != nil {
		return inner, err
	}
	return inner, cmp.Or(s.resolve(r, &inner), inner.checkCapabilities())
}

// sameSettings reports whether two specs agree in all but their resources.
func (p spec) sameSettings(q spec) bool {
	return p.template != nil && same(p.template.Outputs, q.template.Outputs) && maps.Equal(p.parameters, q.parameters) && maps.Equal(p.tags, q.tags) &&
		maps.Equal(p.resolved, q.resolved) && slices.Equal(p.notifications, q.notifications) && p.role == q.role &&
		same(cmp.Or(p.rollback, &rollbackConfiguration{}).describe(), cmp.Or(q.rollback, &rollbackConfiguration{}).describe())
}

func (c *rollbackConfiguration) describe() []any {
	parts := []any{c.MonitoringTimeInMinutes}
	for _, trigger := range c.RollbackTriggers {
		parts = append(parts, trigger)
	}
	return parts
}

func (p spec) shownTags() (list []tag) {
	for _, key := range sortedKeys(p.tags) {
		list = append(list, tag{key, p.tags[key]})
	}
	return list
}
