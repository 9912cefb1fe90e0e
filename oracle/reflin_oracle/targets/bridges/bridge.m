% Evaluates each line of standard input: first load_target__(...), then answer__(...).
% Its names end in __, so that the target may use any other.
1;

function text = as_json__(value)
  if ischar(value)
    value(value < 32) = ' ';
    text = ['"', strrep(strrep(value(:)', '\', '\\'), '"', '\"'), '"'];
  elseif isstruct(value) && isscalar(value)
    text = parts__(strcat('.', fieldnames(value)), struct2cell(value));
  elseif iscell(value)
    text = parts__(arrayfun(@(k) sprintf('{%d}', k), 1:numel(value), 'UniformOutput', false), value);
  elseif ~(isnumeric(value) || islogical(value)) || any(imag(double(value(:))))
    text = '"not real numbers"';
  elseif rows(value) > 1 && columns(value) > 1
    text = ['[', strjoin(cellfun(@as_json__, num2cell(value(:, :), 2)', 'UniformOutput', false), ','), ']'];
  else
    text = strrep(strrep(sprintf('%.17g,', real(double(value))), 'Inf', 'Infinity'), 'NA', 'NaN');
    text = text(1:end - 1);
    if ~isscalar(value)
      text = ['[', text, ']'];
    end
  end
end

function text = parts__(keys, values)
  pairs = cellfun(@(k, v) ['"', k, '":', as_json__(v)], keys(:)', values(:)', 'UniformOutput', false);
  text = ['{', strjoin(pairs, ','), '}'];
end

function send__(id, text)
  printf('\n{"id": "%s", %s}\n', id, text);
  fflush(stdout);
end

% With its line; for a name without a value, the error of the statement that should have given one.
function text = describe__(problem)
  global state__
  missing = regexp(problem.message, '^''(\w+)'' undefined', 'tokens', 'once');
  if ~isempty(missing) && isfield(state__.failures, missing{1})
    text = state__.failures.(missing{1});
    return
  end
  text = ['error: ', regexprep(problem.message, '/\S*/script\d+\.m', state__.name)];
  for frame = problem.stack(:)'
    [folder, name] = fileparts(frame.file);
    if frame.line > 0 && any(strcmp(folder, state__.folders))
      name = regexprep([name, '.m'], '^script\d+\.m$', state__.name);
      text = sprintf('%s (%s, line %d)', text, name, frame.line);
      return
    end
  end
end

function code = spoil__(problem, names)
  global state__
  cause = describe__(problem);
  code = '';
  for name = regexp(names, '\w+', 'match')
    state__.failures.(name{1}) = cause;
    % A function would find a global that is cleared empty, and go on.
    code = sprintf('%s if isglobal("%s") rethrow(failure__); end; clear %s;', code, name{1}, name{1});
  end
end

function values = given__()
  global state__
  values = state__.given;
end

function load_target__(functions, file)
  global state__
  [folder, name, ending] = fileparts(file);
  state__ = struct('name', [name, ending], 'folders', {{folder, fileparts(functions)}}, 'failures', struct());
  addpath(folder, '-end');
  eval('function x = input(varargin), error("it waits for the keyboard"); end');
  try
    source(functions);
    send__('ready', '"values": []');
  catch problem
    send__('ready', ['"error": ', as_json__(describe__(problem))]);
  end
end

function answer__(script__, names__, values__, call__, asked__)
  global state__
  clear('-global', '-exclusive', 'state__');
  state__.failures = struct();
  state__.given = values__;
  bind__ = sprintf('[%s] = values__{:};', strjoin(names__, ','));
  rand('state', 0);
  randn('state', 0);
  try
    source(script__);
    if ~isempty(call__)
      if ~isempty(names__) eval(bind__); end
      clear ans
      eval([call__, ';']);
      if exist('ans', 'var') result = ans; end
    end
  catch problem__
    send__('reply', ['"error": ', as_json__(describe__(problem__))]);
    return
  end
  for k__ = 1:numel(names__)
    if ~exist(names__{k__}, 'var') && ~isfield(state__.failures, names__{k__})
      eval([names__{k__}, ' = values__{k__};']);
    end
  end
  for k__ = 1:numel(asked__)
    try
      if isvarname(asked__{k__}) && ~exist(asked__{k__}, 'var') error("'%s' undefined", asked__{k__}); end
      asked__{k__} = ['{"value": ', as_json__(eval([asked__{k__}, ';'])), '}'];
    catch problem__
      asked__{k__} = ['{"error": ', as_json__(describe__(problem__)), '}'];
    end
  end
  send__('reply', ['"values": [', strjoin(asked__, ','), ']']);
end

warning('off', 'all');
crash_dumps_octave_core(false);
while ischar(request = fgetl(stdin))
  eval([request, ';']);
end
