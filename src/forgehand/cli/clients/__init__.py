"""The client applications that `forgehand config` knows."""
