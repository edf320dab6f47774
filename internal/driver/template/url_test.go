package template

import "testing"

func TestParseURL(t *testing.T) {
	for address, want := range map[string]object{
		"https://b.s3.amazonaws.com/a/t.yaml":                    {bucket: "b", key: "a/t.yaml"},
		"https://my.s3.b.s3.eu-west-1.amazonaws.com/a%20b.yaml":  {bucket: "my.s3.b", region: "eu-west-1", key: "a b.yaml"},
		"https://s3-us-gov-west-1.amazonaws.com/b/t":             {bucket: "b", region: "us-gov-west-1", key: "t"},
		"https://s3.cn-north-1.amazonaws.com.cn/b/t?versionId=7": {bucket: "b", region: "cn-north-1", key: "t", versionID: "7"},
		"https://b.s3.dualstack.us-east-2.amazonaws.com/t":       {bucket: "b", region: "us-east-2", key: "t"},
		"https://b.s3.amazonaws.com.example.com/t":               {},
		"https://s3.amazonaws.com/b":                             {},
		"s3://b/t":                                               {},
	} {
		if got, ok := parseURL(address); ok != (want != object{}) || ok && got != want {
			t.Errorf("%s: got %+v, %v; want %+v", address, got, ok, want)
		}
	}
	for _, region := range []string{"us-east-1", "cn-north-1"} {
		staged := object{bucket: "state", region: region, key: "staged/0f"}
		if got, _ := parseURL(staged.url()); got != staged {
			t.Errorf("%s reads back as %+v", staged.url(), got)
		}
	}
}
