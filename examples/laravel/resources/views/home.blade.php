<!DOCTYPE html>
<title>{{ config('app.name') }}</title>
<h1>Hello, {{ $guest ?? 'stranger' }}</h1>
<p>This is visit {{ $visits }}.</p>
<ul>
@foreach ([...$errors->all(), ...$entries] as $line)
    <li>{{ $line }}</li>
@endforeach
</ul>
<form method="post" action="{{ url($guest ? 'entries' : 'login') }}" enctype="multipart/form-data">
    @csrf
    @if ($guest)
        <input name="text"> <input name="photo" type="file"> <button>Sign</button>
    @else
        <input name="name"> <button>Log in</button>
    @endif
</form>
