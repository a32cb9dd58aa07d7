# What real sites have and stock data lacks. Loaded by redmine_server.rb.
#
# Every kind of record gets a custom field of each format, named like "Entry bool". None is required.
# The fields of issues are in no project until a test turns them on.
OWNERS = { 'Issue' => IssueCustomField, 'Entry' => TimeEntryCustomField,
           'Project' => ProjectCustomField, 'Version' => VersionCustomField }.freeze
FORMATS = %w[string text link int float date list bool enumeration user version attachment].freeze

ActiveRecord::Base.transaction do
  OWNERS.each do |prefix, kind|
    FORMATS.each do |format|
      field = kind.new(name: "#{prefix} #{format}", field_format: format, is_filter: format != 'attachment')
      field.possible_values = %w[Red Green Blue] if format == 'list'
      field.trackers = Tracker.all.to_a if kind == IssueCustomField
      field.save!
      %w[Gold Silver Bronze].each { |name| field.enumerations.create!(name: name) } if format == 'enumeration'
    end
  end

  # A Clerk may add and edit issues, under rules: in every status the due date is required, and these are read-only.
  clerk = Role.create!(name: 'Clerk', permissions: %i[view_issues add_issues edit_issues add_issue_notes
                                                      set_issues_private set_notes_private view_private_notes])
  developer = Role.find_by!(name: 'Developer')
  Tracker.find_each do |tracker|
    WorkflowRule.copy_one(tracker, developer, tracker, clerk)
    IssueStatus.find_each do |status|
      { 'due_date' => 'required', 'priority_id' => 'readonly', 'is_private' => 'readonly' }.each do |name, rule|
        WorkflowPermission.create!(tracker: tracker, role: clerk, old_status: status, field_name: name, rule: rule)
      end
    end
  end
  Role.create!(name: 'Viewer', permissions: %i[view_issues])
end

# Where the plugins are installed, new projects have their modules. A Reporter may use none, and a Developer may tick.
if Redmine::Plugin.installed?(:redmine_checklists)
  Setting.default_projects_modules |= %w[agile issue_templates]
  reading = %i[view_checklists view_agile_queries show_issue_templates]
  Role.find_by!(name: 'Manager').add_permission!(*reading, :edit_checklists)
  Role.find_by!(name: 'Developer').add_permission!(*reading, :done_checklists)
end

# A plugin that fills in what was left blank, so that no form is refused for it. A test turns it on.
{ Issue => { subject: 'Untitled' }, Version => { name: 'Untitled' }, TimeEntry => { hours: 1, activity_id: 9 },
  Project => { name: 'Untitled', identifier: 'untitled' } }.each do |model, defaults|
  model.before_validation do
    defaults.each { |name, value| self[name] = value if self[name].blank? } if $fill_in_blanks
  end
end
