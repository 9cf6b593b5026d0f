// Package gateway serves MCP over Streamable HTTP in front of other servers,
// and takes every tool call through the guard on the way.
package gateway
