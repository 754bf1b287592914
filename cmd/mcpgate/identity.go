package main

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/config"
	"github.com/mcpgate/mcpgate/gateway"
	"github.com/mcpgate/mcpgate/internal/jsontree"
	"github.com/mcpgate/mcpgate/internal/ledger"
)

// identityFlags say who a command is to put to the policy, with no credential.
type identityFlags struct {
	name, claims string
	groups       []string
}

func (f *identityFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.name, "as", "", "apply the policy as to the caller of this `name`, with its token's groups")
	flags.StringSliceVar(&f.groups, "group", nil, "a `group` that the caller is in, instead of its token's; may be repeated")
	flags.StringVar(&f.claims, "claims", "", "the claims of the caller's JWT, as a `JSON` object")
	config.AddSettingFlags(flags, "state_dir")
}

// identify says what it had to assume, since a misspelt name is a caller too.
func (f *identityFlags) identify(ctx context.Context, cmd *cobra.Command, cfg *config.Config, caller *gateway.Caller) error {
	caller.Name, caller.Groups = f.name, f.groups
	if f.claims != "" {
		caller.Claims = json.RawMessage(f.claims)
		if claims, err := jsontree.Parse(caller.Claims); err != nil || claims.Kind != jsontree.Object {
			return usagef(`--claims takes a JSON object, such as '{"department": "support"}'`)
		}
	}
	if f.name == "" || cmd.Flags().Changed("group") {
		return nil
	}
	tokens, where, err := readTokens(ctx, cfg)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(tokens, func(t ledger.Token) bool { return t.Name == f.name && t.Revoked.IsZero() && !t.Expired() })
	if i < 0 {
		say(cmd.ErrOrStderr(), "warning: %s has no working token in %s, so is taken to be in no group; name any with --group", f.name, where)
	} else if caller.Groups = tokens[i].Groups; len(caller.Groups) > 0 {
		say(cmd.ErrOrStderr(), "The token of %s is in %s.", f.name, strings.Join(caller.Groups, ", "))
	}
	return nil
}
