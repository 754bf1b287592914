package config

import (
	"encoding"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/loopback"
	"github.com/mcpgate/mcpgate/seal"
)

// parse sets the value that into points to from its text.
func (d *decoder) parse(text string, into any) (err error) {
	switch into := into.(type) {
	case *string:
		*into = text
	case *Path:
		*into = Path(d.path(text))
	case *bool:
		if *into, err = strconv.ParseBool(text); err != nil {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case *time.Duration:
		if *into, err = time.ParseDuration(text); err != nil || *into < 0 {
			return fmt.Errorf("%q is not a length of time; write it with a unit, as in 4s or 500ms", text)
		}
	case *seal.Profile:
		*into, err = seal.ParseProfile(text)
	case encoding.TextUnmarshaler:
		err = into.UnmarshalText([]byte(text))
	default:
		panic(fmt.Sprintf("config: a field of type %T needs a case in parse", into))
	}
	return err
}

// Path is an absolute path, or "". It may be written relative to the file's
// folder, or to the home folder as ~/.
type Path string

func (d *decoder) path(text string) string {
	if text == "" || filepath.IsAbs(text) {
		return text
	}
	if text == "~" || strings.HasPrefix(filepath.ToSlash(text), "~/") {
		if home := homeFolder(); home != "" {
			return filepath.Join(home, text[1:])
		}
	}
	return filepath.Join(d.folder, text)
}

// Address is a host and a port to listen on.
type Address string

// UnmarshalText accepts HOST:PORT.
func (a *Address) UnmarshalText(text []byte) error {
	_, port, err := net.SplitHostPort(string(text))
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not a host and a port, such as 127.0.0.1:8742", text)
	}
	*a = Address(text)
	return nil
}

// IsLoopback reports whether only this machine can reach the address.
func (a Address) IsLoopback() bool {
	host, _, _ := net.SplitHostPort(string(a))
	return loopback.Host(host)
}

// Origin is a web origin, as a browser writes it in the Origin header.
type Origin string

// UnmarshalText accepts SCHEME://HOST[:PORT].
func (o *Origin) UnmarshalText(text []byte) error {
	origin := strings.ToLower(strings.TrimSuffix(string(text), "/"))
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*") {
		return fmt.Errorf("%q is not an origin, such as https://app.example, with no path or wildcard", text)
	}
	*o = Origin(origin)
	return nil
}
