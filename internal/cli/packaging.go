package cli

type packagingCommands struct{}
