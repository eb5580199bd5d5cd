package confine_test

import (
	"os"
	"slices"
	"testing"

	"github.com/matryer/is"

	"ainarres/harness/confine"
)

func TestSecretsFollowTheVariablesThatMoveThem(t *testing.T) {
	variables := map[string]string{"XDG_CONFIG_HOME": "/c", "KUBECONFIG": "/k/a:/k/b", "GNUPGHOME": "relative", "NETRC": os.DevNull}
	secrets := confine.Secrets("/h", func(name string) string { return variables[name] })
	for path, hidden := range map[string]bool{"/h/.ssh": true, "/h/.aws": true, "/h/.cargo/credentials.toml": true,
		"/c/gh": true, "/k/b": true, "relative": false, os.DevNull: false, "": false} {
		if slices.Contains(secrets, path) != hidden {
			t.Errorf("%q: want hidden = %v", path, hidden)
		}
	}
}

func TestSettingsAreHiddenOnlyWhenTheyHoldACredential(t *testing.T) {
	for _, c := range []struct {
		file, text string
		hidden     bool
	}{
		{".npmrc", "registry=https://example.com/\nalways-auth=true", false},
		{".npmrc", "//example.com/:_authToken=${NPM_TOKEN}", false},
		{".npmrc", "fund=false\r\n//example.com/:_authToken=made-up\r\n", true},
		{".yarnrc.yml", `npmAuthToken: "made-up"`, true},
		{".config/pip/pip.conf", "index-url = https://me:made-up@example.com/", true},
		{".m2/settings.xml", "  <password>made-up</password>", true},
		{".bashrc", "export PATH=$PATH:/opt/bin\n# export GH_TOKEN=old", false},
		{".bashrc", "export OPENAI_API_KEY='made-up'", true},
		{".profile", "export DATABASE_URL=postgres://me:made-up@db/app", true},
		{".config/fish/config.fish", "set -gx GH_TOKEN made-up", true},
	} {
		w := newWorld(t)
		w.write(c.file, c.text)
		if slices.Contains(confine.Secrets(w.root, noVariables), w.path(c.file)) != c.hidden {
			t.Errorf("%s with %q: want hidden = %v", c.file, c.text, c.hidden)
		}
	}
}

func TestCachesFollowGoSettingsAndExist(t *testing.T) {
	is, w := is.New(t), newWorld(t, "a-file")
	w.write("goenv", "GOCACHE=/overridden\nGOPATH="+w.path("first")+":/second\n")
	variables := map[string]string{"GOENV": w.path("goenv"), "GOCACHE": w.path("built"), "UV_CACHE_DIR": w.path("a-file/uv")}
	caches := confine.Caches(w.root, func(name string) string { return variables[name] })
	is.True(slices.Contains(caches, w.path("built")))
	is.True(slices.Contains(caches, w.path("first/pkg/mod")))
	for _, cache := range caches {
		_, err := os.Stat(cache)
		is.NoErr(err)
	}
}

func TestTheEnvironmentCarriesNoCredentialUnlessItIsNamed(t *testing.T) {
	kept := []string{"HOME=/h", "LC_ALL=C", "GOFLAGS=-race", "https_proxy=http://me:pw@proxy", "SSL_CERT_FILE=/ca",
		"npm_config_registry=https://example.com/@scope", "WANTED_API_KEY=x"}
	dropped := []string{"ANTHROPIC_API_KEY=x", "DATABASE_URL=x", "GITHUB_TOKEN=x", "AWS_SECRET_ACCESS_KEY=x",
		"GOOGLE_API_KEY=x", "SSH_AUTH_SOCK=x", "AINARRES_TOKEN=x", "CLAUDECODE=1", "GIT_DIR=x", "GIT_ASKPASS=x",
		"npm_config__authToken=x", "CARGO_REGISTRIES_OWN_TOKEN=x", "NODE_AUTH_TOKEN=x", "DOCKER_HOST=x", "CARGO_TARGET_DIR=x"}
	environ := slices.Concat(dropped, kept, []string{"GOPROXY=https://me:p@w@example.com,direct"})
	is.New(t).Equal(confine.Environment(environ, []string{"WANTED_API_KEY", "AINARRES_TOKEN", "GIT_DIR"}),
		slices.Concat([]string{"npm_config_update_notifier=false"}, kept,
			[]string{"GOPROXY=https://example.com,direct", "PNPM_HOME=/h/.cache/ainarres-pnpm"}))
}
