package cloudcontrol

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"konverge/internal/sandbox/wire"
)

// habit is how one of AWS's handlers is known to depart from giving back what it was given.
type habit struct {
	// read changes a copy of the stored model into what a read gives.
	read func(Model)
	// update may refuse, or change, the model that an update would store.
	update func(before, after Model) error
}

var habits = map[string]habit{
	"AWS::ApiGatewayV2::Api":       {read: each("CorsConfiguration/AllowHeaders", strings.ToLower)},
	"AWS::Cognito::UserPoolClient": {read: sorted("AllowedOAuthScopes", "CallbackURLs", "LogoutURLs")},
	"AWS::Cognito::UserPoolUser":   {read: addSub},
	"AWS::DynamoDB::Table":         {read: sorted("AttributeDefinitions")},
	"AWS::Glue::Crawler":           {read: each("Role", func(arn string) string { return arn[strings.LastIndex(arn, "/")+1:] })},
	"AWS::Neptune::DBCluster":      {read: each("EngineVersion", fullVersion)},
	"AWS::Synthetics::Canary":      {read: each("Schedule/Expression", strings.NewReplacer("(60 minutes)", "(1 hour)").Replace)},

	"AWS::IAM::Role":                 {update: keepSessionDuration},
	"AWS::Lambda::EventInvokeConfig": {read: addEmptyDestinations, update: refuseEmptyDestinations},
	"AWS::RDS::DBInstance":           {update: refuseShrinking},
	"AWS::SNS::Topic":                {update: refuseDroppedSystemTags},
	"AWS::WAFv2::WebACL":             {read: addEncodedSearchStrings, update: refuseBothSearchStrings},
}

// shown is what a read of a resource gives.
func (s *Store) shown(t *Type, r *Resource) Model {
	model := t.Visible(r.Properties)
	if read := habits[t.Name].read; read != nil {
		read(model)
	}
	s.addChildren(r, model)
	return model
}

func invalidRequest(format string, args ...any) error {
	return &HandlerError{Code: "InvalidRequest", Message: fmt.Sprintf(format, args...)}
}

func fullVersion(version string) string {
	if strings.Count(version, ".") == 1 {
		return version + ".5.0"
	}
	return version
}

// each rewrites the text at a path, or each text of the list there.
func each(path string, rewrite func(string) string) func(Model) {
	at := pointer(strings.Split(path, "/"))
	return func(model Model) {
		at.eachParent(model, "", func(_ string, parent Model) {
			switch value := parent[at.last()].(type) {
			case string:
				parent[at.last()] = rewrite(value)
			case []any:
				for i, item := range value {
					value[i] = rewrite(fmt.Sprint(item))
				}
			}
		})
	}
}

func sorted(lists ...string) func(Model) {
	return func(model Model) {
		for _, name := range lists {
			slices.SortFunc(listOf(model[name]), func(a, b any) int { return bytes.Compare(wire.Marshal(a), wire.Marshal(b)) })
		}
	}
}

func listOf(value any) []any {
	list, _ := value.([]any)
	return list
}

// eachObject visits every object in a value, at any depth.
func eachObject(value any, visit func(Model)) {
	if object, ok := value.(Model); ok {
		visit(object)
		for _, member := range object {
			eachObject(member, visit)
		}
	}
	for _, item := range listOf(value) {
		eachObject(item, visit)
	}
}

func addSub(user Model) {
	user["UserAttributes"] = append(listOf(user["UserAttributes"]), Model{"Name": "sub", "Value": fmt.Sprintf("%x", user["Username"])})
}

func keepSessionDuration(before, after Model) error {
	pointer{"MaxSessionDuration"}.carry(before, after)
	return nil
}

func addEmptyDestinations(config Model) {
	if config["DestinationConfig"] == nil {
		config["DestinationConfig"] = Model{"OnSuccess": Model{}, "OnFailure": Model{}}
	}
}

func refuseEmptyDestinations(_, after Model) (err error) {
	eachObject(after["DestinationConfig"], func(object Model) {
		if len(object) == 0 {
			err = invalidRequest("DestinationConfig must not have an empty destination")
		}
	})
	return err
}

// refuseShrinking compares only versions such as 15.4, and sizes.
func refuseShrinking(before, after Model) error {
	for _, name := range []string{"EngineVersion", "AllocatedStorage"} {
		var was, wanted [2]int
		_, _ = fmt.Sscanf(fmt.Sprint(before[name]), "%d.%d", &was[0], &was[1])
		_, _ = fmt.Sscanf(fmt.Sprint(after[name]), "%d.%d", &wanted[0], &wanted[1])
		if after[name] != nil && slices.Compare(wanted[:], was[:]) < 0 {
			return invalidRequest("Cannot change %s from %v to %v", name, before[name], after[name])
		}
	}
	return nil
}

func refuseDroppedSystemTags(before, after Model) error {
	for _, tag := range listOf(before["Tags"]) {
		kept := slices.ContainsFunc(listOf(after["Tags"]), func(other any) bool { return same(tag, other) })
		if key, _ := tag.(Model)["Key"].(string); strings.HasPrefix(key, "aws:") && !kept {
			return invalidRequest("aws: prefixed tag key names are not allowed for external use")
		}
	}
	return nil
}

func addEncodedSearchStrings(acl Model) {
	eachObject(acl, func(object Model) {
		if text, ok := object["SearchString"].(string); ok {
			object["SearchStringBase64"] = base64.StdEncoding.EncodeToString([]byte(text))
		}
	})
}

func refuseBothSearchStrings(_, after Model) (err error) {
	eachObject(after, func(object Model) {
		if object["SearchString"] != nil && object["SearchStringBase64"] != nil {
			err = &HandlerError{Code: "GeneralServiceException", Message: "You must only specify exactly one of SearchString and SearchStringBase64"}
		}
	})
	return err
}

// refuseUnseen fails a change that names a resource which is too new for other services to see.
func (s *Store) refuseUnseen(r *Resource) error {
	text := wire.Marshal(r.Properties)
	for arn, until := range s.unseen {
		quoted := wire.Marshal(arn)
		if arn != r.ARN && s.world.Now().Before(until) && bytes.Contains(text, quoted) {
			return invalidRequest("%s is invalid or cannot be assumed", arn)
		}
	}
	return nil
}

// followHabits runs before a change is stored.
func (s *Store) followHabits(operation string, before, after *Resource) error {
	if operation == Delete {
		if before.TypeName == webACLAssociation {
			s.dropOtherAssociations(before)
		}
		return nil
	}
	if err := s.refuseUnseen(after); err != nil {
		return err
	}
	if update := habits[after.TypeName].update; update != nil && operation == Update {
		return update(clone(before.Properties), after.Properties)
	}
	return nil
}
