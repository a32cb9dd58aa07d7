"""What several of the forge's areas need. It declares no tool."""
