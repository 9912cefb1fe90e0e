% Evaluates each line of standard input: first load_target(...), then answer(...).
1;

function text = as_json(value)
  if ischar(value)
    value(value < 32) = ' ';
    text = ['"', strrep(strrep(value(:)', '\', '\\'), '"', '\"'), '"'];
  elseif isstruct(value)
    names = fieldnames(value)';
    text = ['{', strjoin(cellfun(@(k) ['"', k, '":', as_json(value(1).(k))], names, 'UniformOutput', false), ','), '}'];
  elseif iscell(value)
    text = ['[', strjoin(cellfun(@as_json, value(:)', 'UniformOutput', false), ','), ']'];
  elseif ~(isnumeric(value) || islogical(value)) || any(imag(double(value(:))))
    text = '"not real numbers"';
  elseif ~isvector(value) && ~isempty(value)
    text = as_json(num2cell(value(:, :), 2));
  else
    text = strrep(strrep(sprintf('%.17g,', real(double(value))), 'Inf', 'Infinity'), 'NA', 'NaN');
    text = text(1:end - 1);
    if ~isscalar(value)
      text = ['[', text, ']'];
    end
  end
end

function send(id, key, value)
  printf('\n{"id": "%s", "%s": %s}\n', id, key, as_json(value));
  fflush(stdout);
end

function load_target(script, name, folder)
  global TARGET_FILE SCRIPT_FILE
  TARGET_FILE = name;
  addpath(folder, '-end');
  % Drawing and waiting do nothing, since there is no screen and nobody at it.
  idle = {'figure', 'plot', 'plot3', 'scatter', 'scatter3', 'hold', 'title', 'xlabel', 'ylabel', ...
          'zlabel', 'legend', 'axis', 'grid', 'drawnow', 'pause', 'clf', 'clc', 'close', 'subplot', ...
          'line', 'ezplot', 'xlim', 'ylim', 'text', 'set', 'gca', 'gcf', 'mesh', 'surf', 'contour'};
  for k = 1:numel(idle)
    eval(['function varargout = ', idle{k}, '(varargin), varargout = cell(1, nargout); end']);
  end
  eval('function x = input(varargin), error("it waits for the keyboard"); end');
  % From a file, so that an error has the right line.
  [handle, SCRIPT_FILE] = mkstemp(fullfile(tempdir(), 'reflin-XXXXXX'));
  fputs(handle, script);
  fclose(handle);
  try
    source(SCRIPT_FILE);
    reply = {'definitions', {}};
  catch problem
    reply = {'error', strrep(problem.message, SCRIPT_FILE, name)};
  end
  unlink(SCRIPT_FILE);
  send('ready', reply{:});
end

function answer(id, call, names)
  global TARGET_FILE SCRIPT_FILE
  rand('state', 0);
  randn('state', 0);
  try
    results = cell(1, numel(names));
    [results{:}] = call();
    send(id, 'result', results);
  catch problem
    if numel(names) > 1 && any(strfind(problem.message, ['''', names{end}, ''' undefined']))
      answer(id, call, names(1:end - 1));  % the last result is not always given a value
    else
      own = problem.stack(strcmp({problem.stack.file}, SCRIPT_FILE) & [problem.stack.line] > 0);
      where = '';
      if ~isempty(own)
        where = sprintf(' (%s, line %d)', TARGET_FILE, own(1).line);
      end
      send(id, 'error', ['error: ', problem.message, where]);
    end
  end
end

warning('off', 'all');
crash_dumps_octave_core(false);
while ischar(request = fgetl(stdin))
  eval([request, ';']);
end
