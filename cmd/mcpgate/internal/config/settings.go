package config

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/mcpgate/mcpgate/internal/endpoint"
	"github.com/mcpgate/mcpgate/seal"
)

// Settings are the keys that a flag or a variable can set as well: list_wait
// is also --list-wait and MCPGATE_LIST_WAIT.
type Settings struct {
	Listen         Address       `key:"listen" help:"address of the HTTP endpoint, where port 0 picks a free one; any but loopback needs authentication"`
	PublicURL      EndpointURL   `key:"public_url" help:"the endpoint as clients write it, such as https://mcp.example/mcp; set it when they use a host name"`
	TLSCert        Path          `key:"tls_cert" help:"PEM file with the endpoint's certificate and its chain"`
	TLSKey         Path          `key:"tls_key" help:"PEM file with that certificate's private key"`
	AllowedOrigins []Origin      `key:"allowed_origins" help:"web origins beside loopback that may call the endpoint, separated by commas"`
	StateDir       Path          `key:"state_dir" help:"folder for the ledger, logins, and each upstream's last seen tools"`
	ListWait       time.Duration `key:"list_wait" help:"how long a first list waits for a starting upstream that has no pin and no last seen tools"`
	DrainTimeout   time.Duration `key:"drain_timeout" help:"how long calls may go on once serving ends; the default is 1s on stdio and 10s on HTTP"`
	SessionTimeout time.Duration `key:"session_timeout" help:"how long an MCP session over HTTP is kept with no request or stream open"`
	Profile        seal.Profile  `key:"profile" help:"who the contracts are for: strict, openai, anthropic, gemini, exact or local"`
	OnMismatch     string        `key:"on_mismatch" choices:"reject repair forgive" help:"what becomes of a call that does not fit: reject, repair or forgive; the default is by model, else reject"`
	IgnoreFields   []string      `key:"ignore_fields" help:"undeclared top-level keys to drop from a call, separated by commas"`
	Shape          string        `key:"shape" choices:"edit text_editor apply_patch none" help:"the tool for editing files: edit, text_editor, apply_patch or none; the default is by model"`
	ToolSearch     string        `key:"tool_search" choices:"off on auto" help:"list search_tools and call_tool in place of the tools: off, on or auto; the default is off"`
	RequireLock    bool          `key:"require_lock" help:"withhold the tools of an upstream that has no pin"`
	Formats        string        `key:"formats" choices:"advise assert" help:"whether a value that breaks its schema's format passes or is rejected: advise or assert"`
	LogLevel       slog.Level    `key:"log_level" choices:"debug info warn error" help:"the least level that is logged to stderr: debug, info, warn or error"`
	LogFormat      string        `key:"log_format" choices:"text json" help:"how the log is written: text or json"`
	LedgerSettings
}

func defaults() Settings {
	return Settings{
		Listen:    "127.0.0.1:8742",
		StateDir:  defaultStateDir(),
		ListWait:  4 * time.Second,
		Profile:   seal.Strict,
		Formats:   "advise",
		LogLevel:  slog.LevelInfo,
		LogFormat: "text",

		SessionTimeout: endpoint.DefaultSessionTimeout,
		LedgerSettings: ledgerDefaults(),
	}
}

// defaultStateDir depends on the home folder alone. Clients do not pass
// XDG_STATE_HOME to a stdio server, so honouring it would give a shell and a
// client different folders.
func defaultStateDir() Path {
	home := homeFolder()
	if home == "" {
		return ""
	}
	switch runtime.GOOS {
	case "darwin":
		return Path(filepath.Join(home, "Library", "Application Support", "mcpgate"))
	case "windows":
		return Path(filepath.Join(home, "AppData", "Local", "mcpgate"))
	}
	return Path(filepath.Join(home, ".local", "state", "mcpgate"))
}

// AddFlags gives a command --config, and a flag for each of the named settings.
func AddFlags(flags *pflag.FlagSet, keys ...string) {
	flags.String("config", "", "configuration `file`, YAML or JSON (default mcpgate.yaml)")
	AddSettingFlags(flags, keys...)
}

// AddSettingFlags is [AddFlags] for a command that reads no file.
func AddSettingFlags(flags *pflag.FlagSet, keys ...string) {
	settings := defaults()
	for _, f := range fieldsOf(&settings) {
		if !slices.Contains(keys, f.key) {
			continue
		}
		shown := ""
		byModel := f.key == "profile" && (flags.Lookup("model") != nil || flags.Lookup("client") != nil)
		if byModel {
			f.help += " (default: by model, else strict)"
		} else if f.value.Kind() != reflect.Slice && !f.value.IsZero() {
			shown = fmt.Sprint(f.value)
		}
		if f.choices != nil {
			shown = strings.ToLower(shown)
		}
		flags.String(flagName(f.key), shown, f.help)
	}
}

// Choices returns the values that each setting's flag can have, where they are few.
func Choices() map[string][]string {
	choices := map[string][]string{}
	for _, f := range fieldsOf(new(Settings)) {
		choices[flagName(f.key)] = f.choices
	}
	return choices
}

func flagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

// newOverrides layers flags over variables. The file stays out of viper, which
// would lower-case its keys and rewrite values such as 010.
func newOverrides(flags *pflag.FlagSet) (*viper.Viper, error) {
	v := viper.New()
	v.SetEnvPrefix("mcpgate")
	v.SetEnvKeyReplacer(strings.NewReplacer("-", "_"))
	v.AutomaticEnv()
	return v, v.BindPFlags(flags)
}

// override passes flags and variables through the file's decoder, so that a
// setting has one syntax and one set of messages.
func (c *Config) override(overrides *viper.Viper, flags *pflag.FlagSet) error {
	folder, err := os.Getwd()
	if err != nil {
		return err
	}
	d := &decoder{folder: folder}
	for _, f := range fieldsOf(&c.Settings) {
		name := flagName(f.key)
		if !overrides.IsSet(name) {
			continue
		}
		at := location{source: "MCPGATE_" + strings.ToUpper(f.key)}
		if flags.Changed(name) {
			at.source = "--" + name
		}
		node := textNode(overrides.GetString(name))
		if f.value.Kind() == reflect.Slice {
			node.Kind = yaml.SequenceNode
			for item := range strings.FieldsSeq(strings.ReplaceAll(node.Value, ",", " ")) {
				node.Content = append(node.Content, textNode(item))
			}
		}
		d.decodeField(node, at, f)
		c.setAt[f.key] = at
	}
	return errors.Join(d.errs...)
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
