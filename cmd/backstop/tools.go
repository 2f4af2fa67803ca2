package main

import "github.com/spf13/cobra"

// toolCommands are those that take no part in receiving or reconciling.
func (a *app) toolCommands() []*cobra.Command {
	return []*cobra.Command{demoCommand(), a.linksCommand(), a.doctorCommand(), a.sandboxCommand(), a.triggerCommand()}
}
