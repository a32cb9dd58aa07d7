"""What several of Redmine's areas need. It declares no tool."""
