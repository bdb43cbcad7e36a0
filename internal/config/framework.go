package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// frameworkPrefixes begin the auth variables of the agent framework and of its gateway.
var frameworkPrefixes = []string{"AGENT_AUTH_", "AGENT_GATEWAY_AUTH_"}

// adoptFrameworkAuth translates the framework's auth variables when A2A_AUTH_MODE is
// unset, so that an agent's environment protects its sidecar too. PUBLIC_PATHS and
// PUBLIC_PREFIXES only ever open routes, and are ignored.
func adoptFrameworkAuth(values map[string]string, getenv func(string) string) error {
	if values["A2A_AUTH_MODE"] != "" {
		return nil
	}
	var enabled []frameworkAuth
	for _, prefix := range frameworkPrefixes {
		if auth := (frameworkAuth{prefix, getenv}); auth.enabled() {
			enabled = append(enabled, auth)
		}
	}
	if len(enabled) == 0 {
		return nil
	} else if len(enabled) > 1 {
		return fmt.Errorf("both %s* and %s* ask for authentication; set A2A_AUTH_MODE to say which", enabled[0].prefix, enabled[1].prefix)
	}
	translated, err := enabled[0].translate()
	for variable, value := range translated {
		if value != "" && values[variable] == "" {
			values[variable] = value
		}
	}
	return err
}

type frameworkAuth struct {
	prefix string
	getenv func(string) string
}

func (f frameworkAuth) get(name string) string { return strings.TrimSpace(f.getenv(f.prefix + name)) }
func (f frameworkAuth) mode() string           { return strings.ToLower(cmp.Or(f.get("MODE"), "none")) }

func (f frameworkAuth) enabled() bool {
	asks := f.get("POLICIES_FILE") != "" || f.mode() != "none" && f.mode() != "disabled"
	return asks && !slices.Contains([]string{"0", "false", "no", "off"}, strings.ToLower(f.get("ENABLED")))
}

func (f frameworkAuth) translate() (values map[string]string, err error) {
	refuse := func(name, reason string) {
		err = cmp.Or(err, fmt.Errorf("%s%s %s; mend it, or set A2A_AUTH_MODE", f.prefix, name, reason))
	}
	required := func(name string) string {
		if f.get(name) == "" {
			refuse(name, "is needed to enforce "+f.prefix+"MODE="+f.mode())
		}
		return f.get(name)
	}
	credential := func(principal, secret string) string {
		if strings.ContainsAny(principal, ",=") || strings.Contains(required(secret), ",") {
			refuse(secret, "or its principal holds a comma or an equals sign that the sidecar cannot carry")
		}
		return principal + "=" + required(secret)
	}
	if f.get("POLICIES_FILE") != "" {
		refuse("POLICIES_FILE", "sets per-route policies, which the sidecar cannot enforce")
	}

	values = map[string]string{"A2A_AUTH_MODE": f.mode()}
	switch f.mode() {
	case "api_key":
		values["A2A_AUTH_API_KEYS"] = credential(cmp.Or(f.get("API_KEY_PRINCIPAL"), "api-client"), "API_KEY_HASH")
		values["A2A_AUTH_API_KEY_HEADER"] = f.get("API_KEY_HEADER")
	case "bearer_static":
		values["A2A_AUTH_BEARER_TOKENS"] = credential(cmp.Or(f.get("BEARER_PRINCIPAL"), "bearer-client"), "BEARER_TOKEN_HASH")
	case "basic":
		values["A2A_AUTH_BASIC_USERS"] = credential(required("BASIC_CLIENT_ID"), "BASIC_SECRET_HASH")
	case "jwt":
		values["A2A_AUTH_JWT_KEY"] = required("JWT_KEY")
		values["A2A_AUTH_ISSUER"] = required("JWT_ISSUER")
		values["A2A_AUTH_AUDIENCE"] = required("JWT_AUDIENCE")
		values["A2A_AUTH_JWT_ALGORITHMS"] = cmp.Or(f.get("JWT_ALGORITHMS"), "RS256")
	case "oauth2_introspection":
		values["A2A_AUTH_INTROSPECTION_URL"] = required("OAUTH2_INTROSPECTION_URL")
		values["A2A_AUTH_CLIENT_ID"] = f.get("OAUTH2_CLIENT_ID")
		values["A2A_AUTH_CLIENT_SECRET"] = f.get("OAUTH2_CLIENT_SECRET")
	case "trusted_proxy":
		values["A2A_AUTH_PROXY_SUBJECT_HEADER"] = f.get("PROXY_SUBJECT_HEADER")
		values["A2A_AUTH_PROXY_SECRET_HEADER"] = f.get("PROXY_SHARED_SECRET_HEADER")
		values["A2A_AUTH_PROXY_SECRET"] = f.get("PROXY_SHARED_SECRET_HASH")
	default:
		refuse("MODE", fmt.Sprintf("is %q, which the sidecar cannot enforce", f.mode()))
	}
	return values, err
}
